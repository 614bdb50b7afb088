"""wa-crypt-tools encrypts each backup, whatsapp-chat-exporter reads it, and wa has to agree."""

import json
import sqlite3
import subprocess
import tempfile
import unittest
from contextlib import closing
from datetime import datetime
from pathlib import Path
from typing import Any

from sandbox import wa

HERE = Path(__file__).parent
KEY = "0123456789abcdef" * 4
ANDROID = ["android-tables.sql", "android-jids.sql"]


class Judges(unittest.TestCase):
    def setUp(self) -> None:
        temporary = tempfile.TemporaryDirectory()
        self.addCleanup(temporary.cleanup)
        self.folder = Path(temporary.name)
        wa("store", "prune", "--older-than", "0s", "--allow-dangerous")

    def database(self, name: str, *scripts: str) -> str:
        with closing(sqlite3.connect(self.folder / name)) as database:
            database.executescript("".join((HERE / script).read_text() for script in scripts))
        return str(self.folder / name)

    def encrypted(self, plain: str, number_ending: str = "00") -> str:
        self.run_quietly("waencrypt", "--jid", number_ending, KEY, plain, plain + ".crypt15")
        return plain + ".crypt15"

    def run_quietly(self, *words: str) -> None:
        subprocess.run(words, cwd=self.folder, check=True, capture_output=True)

    def import_encrypted(self, *words: str) -> "subprocess.CompletedProcess[str]":
        return subprocess.run(["wa", "store", "import", *words], input=KEY, text=True, capture_output=True, check=False)

    def compare(self, expected_ids: set[str], *options: str) -> None:
        """Each message with one of these ids is the same for both."""
        (self.folder / "media").mkdir()
        self.run_quietly("wtsexporter", *options, "-m", "media", "-o", "out", "-j", "theirs.json", "--no-html")
        chats = json.loads((self.folder / "theirs.json").read_text())
        ours = {message["id"]: message for message in exported()}
        compared = set()
        for chat_id, chat in chats.items():
            for theirs in chat["messages"].values():
                if theirs["key_id"] not in expected_ids:
                    continue
                message = ours[theirs["key_id"]]
                self.assertEqual(message["chat_id"], wa("chats", "show", chat_id)["item"]["id"])
                self.assertEqual(message["outgoing"], bool(theirs["from_me"]))
                sent = datetime.strptime(message["timestamp"], "%Y-%m-%dT%H:%M:%S%z")
                self.assertEqual(sent.timestamp(), int(theirs["timestamp"]))
                self.assertEqual(message["text"], theirs["caption"] or theirs["data"])
                if theirs["reply"]:
                    self.assertEqual(message["reply_to_id"], theirs["reply"])
                if theirs["reactions"]:
                    self.assertEqual([it["emoji"] for it in message["reactions"]], list(theirs["reactions"].values()))
                if chat_id.endswith("@g.us"):
                    self.assertEqual(message["chat_title"], chat["name"])
                    sender = wa("contacts", "show", message["sender_id"])["item"]
                    self.assertIn(theirs["sender"], [sender["name"], sender["phone"]])
                compared.add(theirs["key_id"])
        self.assertEqual(compared, expected_ids)

    def check_android(self, rows: str) -> None:
        backup = self.encrypted(self.database("msgstore.db", *ANDROID, rows))
        names = self.database("wa.db", "wa.sql")
        imported = self.import_encrypted(backup, "--contacts", self.encrypted(names))
        self.assertEqual(imported.returncode, 0, imported.stderr)
        options = ["-a", "-b", backup, "-k", KEY, "-d", "decrypted.db", "-w", names]
        self.compare({"HELLO", "REPLY", "PHOTO", "MENTION"}, *options)

    def test_android(self) -> None:
        self.check_android("android.sql")

    def test_android_older(self) -> None:
        self.check_android("android-older.sql")

    def test_ios(self) -> None:
        backup = self.database("ChatStorage.sqlite", "ios.sql")
        wa("store", "import", backup)
        self.compare({"HELLO", "REPLY", "PHOTO", "MENTION"}, "-i", "-d", backup)

    def test_the_header_tells_another_account(self) -> None:
        refused = self.import_encrypted(self.encrypted(self.database("msgstore.db", *ANDROID), "42"))
        self.assertEqual(json.loads(refused.stderr)["error"]["reason"], "session.other-account")


def exported() -> list[Any]:
    return [json.loads(line) for line in subprocess.check_output(["wa", "store", "export"]).splitlines()]


if __name__ == "__main__":
    unittest.main()
