"""Draws docs/chat.svg: `wa chat` in the demo sandbox, as tmux shows it.

Usage: wa-sim sandbox --demo -- python3 packaging/screenshot.py > docs/chat.svg
"""

import re
import subprocess
import tempfile
import time
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass, replace
from html import escape

COLUMNS, ROWS = 96, 30
CELL_WIDTH, CELL_HEIGHT, BORDER = 9, 19, 12
PAPER, INK = "#16181d", "#dcdfe4"
COLOURS = ["#282c34", "#e06c75", "#98c379", "#e5c07b", "#61afef", "#c678dd", "#56b6c2", INK]
SWITCHES = {1: "bold", 2: "dim", 3: "italic"}


@dataclass(frozen=True)
class Pen:
    ink: str = INK
    paper: str = PAPER
    switches: frozenset[str] = frozenset()


def capture() -> str:
    with tempfile.TemporaryDirectory() as folder:

        def tmux(*words: str) -> str:
            line = ["tmux", "-u", "-f", "/dev/null", "-S", f"{folder}/socket", *words]
            return subprocess.run(line, check=True, capture_output=True, text=True).stdout

        def showing(*expected: str) -> str:
            for _ in range(200):
                screen = tmux("capture-pane", "-e", "-p", "-N")
                if all(text in screen for text in expected):
                    return screen
                time.sleep(0.05)
            raise SystemExit(f"the screen never showed {expected}:\n{screen}")

        client = "WA_PICTURES=blocks wa chat 'Saturday hike'"
        showing_title = "until wa chats show 'Saturday hike' >/dev/null 2>&1; do sleep 0.1; done"
        tmux("new-session", "-d", "-x", str(COLUMNS), "-y", str(ROWS), f"{showing_title}; {client}")
        try:
            showing("online", "▀")
            tmux("send-keys", "-l", "See you all at the station")
            return showing("at the station")
        finally:
            tmux("kill-server")


def restyled(pen: Pen, codes: list[int]) -> Pen:
    """By the parameters of one escape sequence, as ECMA-48 has them."""
    match codes:
        case []:
            return pen
        case [38 | 48 as side, 2, red, green, blue, *rest]:
            colour = f"#{red:02x}{green:02x}{blue:02x}"
            return restyled(replace(pen, ink=colour) if side == 38 else replace(pen, paper=colour), rest)
        case [38, 5, number, *rest]:
            return restyled(replace(pen, ink=COLOURS[number % 8]), rest)
    code, *rest = codes
    if code == 0:
        pen = Pen()
    elif code in SWITCHES:
        pen = replace(pen, switches=pen.switches | {SWITCHES[code]})
    elif 30 <= code <= 39:
        pen = replace(pen, ink=COLOURS[min(code - 30, 7)])
    elif code == 49:
        pen = replace(pen, paper=PAPER)
    return restyled(pen, rest)


def box(x: int, y: float, height: float, colour: str) -> str:
    return f'<rect x="{x}" y="{y}" width="{CELL_WIDTH}" height="{height}" fill="{colour}"/>'


def shapes(screen: str) -> Iterator[str]:
    pen = Pen()
    for row, line in enumerate(screen.splitlines()):
        x, y = BORDER, BORDER + row * CELL_HEIGHT
        for codes, text in re.findall(r"\x1b\[([\d;]*)m|([▀▄]|[!-~]+|[^\x1b]\ufe0f?)", line):
            if not text:
                pen = restyled(pen, [int(code or 0) for code in codes.split(";")])
                continue
            width = CELL_WIDTH * sum(2 if unicodedata.east_asian_width(it) == "W" else 1 for it in text)
            if pen.paper != PAPER:
                yield box(x, y, CELL_HEIGHT, pen.paper)
            if text in "▀▄":
                yield box(x, y + "▀▄".index(text) * CELL_HEIGHT / 2, CELL_HEIGHT / 2, pen.ink)
            elif text != " ":
                looks = f'fill="{pen.ink}" class="{" ".join(sorted(pen.switches))}"'
                yield f'<text x="{x}" y="{y + 14}" textLength="{width}" {looks}>{escape(text)}</text>'
            x += width


def main() -> None:
    size = f'width="{COLUMNS * CELL_WIDTH + 2 * BORDER}" height="{ROWS * CELL_HEIGHT + 2 * BORDER}"'
    print(f'<svg xmlns="http://www.w3.org/2000/svg" {size} shape-rendering="crispEdges">')
    print("<style>text{font:15px Menlo,Consolas,'DejaVu Sans Mono',monospace}")
    print("text.bold{font-weight:bold}text.italic{font-style:italic}.dim{opacity:.55}</style>")
    print(f'<rect {size} rx="8" fill="{PAPER}"/>')
    print("".join(shapes(capture())))
    print("</svg>")


if __name__ == "__main__":
    main()
