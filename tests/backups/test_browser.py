"""Chromium opens an export with its files from the disk, as a person would."""

import io
import shutil
import sqlite3
import struct
import tempfile
import unittest
import wave
import zipfile
import zlib
from contextlib import closing
from pathlib import Path

from playwright.sync_api import Error, Page, sync_playwright
from sandbox import wa

HERE = Path(__file__).parent
LONG_CHAT = 3000
# Each leaves a mark in the title of a page in which it runs.
SCRIPT = b"<script>document.title = 'it ran'</script>"
HTML = b"<!doctype html>" + SCRIPT
SVG = b"<svg xmlns='http://www.w3.org/2000/svg'>" + SCRIPT + b"</svg>"


def png(width: int, height: int) -> bytes:
    def chunk(kind: bytes, data: bytes) -> bytes:
        return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))

    header = struct.pack(">IIBBBBB", width, height, 8, 2, 0, 0, 0)
    pixels = zlib.compress((b"\0" + b"\x20\x90\x60" * width) * height)
    return b"\x89PNG\r\n\x1a\n" + chunk(b"IHDR", header) + chunk(b"IDAT", pixels) + chunk(b"IEND", b"")


def silence() -> bytes:
    sound = io.BytesIO()
    with wave.open(sound, "wb") as writer:
        writer.setparams((1, 2, 8000, 0, "NONE", ""))
        writer.writeframes(bytes(16000))
    return sound.getvalue()


# The type of the message, the name and the type that its sender gave, and the content.
FILES = [
    (1, None, "image/png", png(64, 48)),
    (2, None, "audio/wav", silence()),
    (9, "minutes #1.txt", "text/plain", b"The minutes"),
    (9, "page.html", "text/html", HTML),
    (9, "page.txt", "text/html", HTML + b"1"),
    (9, "no ending", "application/xhtml+xml", HTML + b"2"),
    (9, '"><img src=x onerror=alert(1)>.svg', "image/svg+xml", SVG),
    (1, None, "image/svg+xml", SVG + b" "),
    (1, None, "image/jpeg", HTML + b"3"),
]


def import_backup(folder: Path) -> None:
    """A chat with Bob: the files, many texts, and last an answer to the first file."""
    (folder / "Media").mkdir()
    with closing(sqlite3.connect(folder / "msgstore.db")) as database, database:
        database.executescript((HERE / "android-tables.sql").read_text() + (HERE / "android-jids.sql").read_text())
        rows = [(kind, None) for kind, *_ in FILES] + [(0, f"Line {number}") for number in range(LONG_CHAT)]
        database.executemany(
            "INSERT INTO message (_id, chat_row_id, from_me, key_id, timestamp, message_type, text_data, origin)"
            " VALUES (?1, 1, 0, 'ID' || ?1, 1742839500000 + ?1 * 60000, ?2, ?3, 1)",
            [(number, *row) for number, row in enumerate(rows, 2)],
        )
        for number, (_, name, mime_type, content) in enumerate(FILES, 2):
            (folder / "Media" / str(number)).write_bytes(content)
            columns = "message_row_id, file_path, media_name, mime_type"
            values = (number, f"Media/{number}", name, mime_type)
            database.execute(f"INSERT INTO message_media ({columns}) VALUES (?, ?, ?, ?)", values)
        database.execute("INSERT INTO message_quoted VALUES (?, 'ID2', NULL)", [len(rows) + 1])
    wa("store", "import", str(folder / "msgstore.db"), "--media", str(folder / "Media"))


class Browser(unittest.TestCase):
    def test_an_export_with_its_files(self) -> None:
        with tempfile.TemporaryDirectory() as name, sync_playwright() as playwright:
            folder = Path(name)
            import_backup(folder)
            wa("store", "export", "Bob", "--until", "2025-12-01", "--with-files", "--output", f"{folder}/chat.zip")
            with zipfile.ZipFile(folder / "chat.zip") as packed:
                packed.extractall(folder / "a chat")
            page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
            start = (folder / "a chat/index.html").as_uri()
            page.goto(start)
            self.shows_plays_and_links(page)
            self.leads_through_a_long_chat(page, start)
            self.runs_no_script_of_a_sender(page, start)
            # The same check finds a script that does run.
            (folder / "plain.html").write_bytes(HTML)
            self.assertTrue(runs_script(page, (folder / "plain.html").as_uri()))

    def shows_plays_and_links(self, page: Page) -> None:
        first = page.locator("article").first
        self.assertIn("+15550100002", first.inner_text())
        self.assertEqual(first.locator("code").inner_text(), "ID2")
        self.assertEqual(first.locator("img").evaluate("it => it.decode().then(() => it.naturalWidth)"), 64)
        played = "it => new Promise((end, fail) => { it.onended = () => end(it.currentTime); it.play().catch(fail) })"
        self.assertEqual(page.locator("audio").evaluate(played), 1)
        page.get_by_text("minutes #1.txt").click()
        page.wait_for_url("**/*.txt")
        self.assertEqual(page.locator("body").inner_text(), "The minutes")
        page.go_back()

    def leads_through_a_long_chat(self, page: Page, start: str) -> None:
        counts = [page.locator("article").count()]
        while page.locator("a[rel=next]").count() > 0:
            with page.expect_navigation():
                page.locator("a[rel=next]").first.click()
            counts.append(page.locator("article").count())
        self.assertEqual((sum(counts), max(counts)), (len(FILES) + LONG_CHAT, 500))
        page.locator("a.quote").click()
        page.wait_for_url(start + "#*")
        self.assertEqual(page.locator("article:target code").inner_text(), "ID2")
        with page.expect_navigation():
            page.get_by_text("Contents").first.click()
        self.assertEqual(page.locator("li").count(), len(counts))

    def runs_no_script_of_a_sender(self, page: Page, start: str) -> None:
        self.assertFalse(runs_script(page, start))
        addresses = set(page.locator("a[href^='files/']").evaluate_all("links => links.map(it => it.href)"))
        self.assertEqual(len(addresses), len(FILES))
        self.assertEqual([address for address in addresses if runs_script(page, address)], [])


def runs_script(page: Page, address: str) -> bool:
    try:
        page.goto(address)
    except Error as error:
        if "Download is starting" in error.message:
            return False
        raise
    return bool(page.evaluate("document.title") == "it ran")


if __name__ == "__main__":
    unittest.main()
