"""The sandbox that these tests run in, as its commands show it."""

import json
import subprocess
from typing import Any


def wa(*words: str) -> Any:
    """The envelope of a command that succeeds."""
    return json.loads(subprocess.check_output(["wa", *words]))


def say(person: str, text: str) -> None:
    subprocess.run(["wa-sim", "say", "--from", person, text], check=True, stdout=subprocess.DEVNULL)


def copies(text: str) -> int:
    """How often another person's phone decrypted the text."""
    lines = subprocess.check_output(["wa-sim", "received"]).splitlines()
    return sum(json.loads(line).get("text") == text for line in lines)
