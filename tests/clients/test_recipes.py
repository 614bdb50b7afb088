"""The recipe of docs/outbox.md that needs Python, on files as spreadsheets save them."""

import re
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

from sandbox import wa

PAGE = Path(__file__).parents[2] / "docs" / "outbox.md"
CLEAN = 'when,chat,text\n2099-03-24 09:00,me,"Dentist, at ten"\n2099-04-01 18:00,Bob,-5 °C tonight\n'


class Recipes(unittest.TestCase):
    def test_reminders_are_queued_once_however_the_file_was_saved(self) -> None:
        script = re.findall(r"```python\n(.*?)```", PAGE.read_text(), re.DOTALL)[0]
        for saved in [CLEAN, "\ufeff" + CLEAN.replace("\n", "\r\n") + "\r\n"]:
            with tempfile.TemporaryDirectory() as folder:
                Path(folder, "reminders.csv").write_bytes(saved.encode())
                subprocess.run([sys.executable, "-c", script], cwd=folder, check=True, stdout=subprocess.DEVNULL)
            texts = [message["text"] for message in wa("outbox", "list")["items"]]
            self.assertEqual(texts, ["Dentist, at ten", "-5 °C tonight"])


unittest.main()
