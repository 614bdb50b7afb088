"""Prints the word error rate in per cent, by jiwer, whatever the case and the punctuation.

Usage: error_rate.py SPOKEN HEARD

Both files have a line for each clip.
"""

import re
import sys
from pathlib import Path

import jiwer


def clips(file: str) -> list[str]:
    return [" ".join(re.findall(r"[\w']+", line.lower())) for line in Path(file).read_text().splitlines()]


if __name__ == "__main__":
    print(100 * jiwer.wer(clips(sys.argv[1]), clips(sys.argv[2])))
