"""Transcribes voice notes with the transformers package, as its manual does.

Usage: yardstick.py MODEL FILE...

It prints a line for each file.
"""

import sys

from transformers import pipeline


def main(model: str, *files: str) -> None:
    recognise = pipeline("automatic-speech-recognition", model=model, device="cpu")
    for file in files:
        # A long note needs timestamps. One beam is what wa-speech uses, and the least work.
        heard = recognise(file, return_timestamps="long-" in file, generate_kwargs={"num_beams": 1})
        print(heard["text"].strip())


if __name__ == "__main__":
    main(*sys.argv[1:])
