"""Speaks sentences.txt with Piper's voices, as voice notes like a phone's.

Usage: clips.py FOLDER

Each NAME.ogg gets a NAME.txt with its words. ten-seconds.ogg lasts that long, and the clips named
long-* hold all sentences.
"""

import subprocess
import sys
from pathlib import Path

from huggingface_hub import hf_hub_download
from piper import PiperVoice

VOICES = [
    "en/en_US/ljspeech/medium/en_US-ljspeech-medium",
    "en/en_US/john/medium/en_US-john-medium",
    "en/en_GB/cori/high/en_GB-cori-high",
]
BYTES_PER_SAMPLE = 2


def write(path: Path, words: str, sound: bytes, rate: int) -> None:
    source = ["-f", "s16le", "-ar", str(rate), "-i", "-"]
    note = ["-c:a", "libopus", "-b:a", "16k", "-application", "voip", str(path.with_suffix(".ogg"))]
    subprocess.run(["ffmpeg", "-v", "error", "-y", *source, *note], input=sound, check=True)
    path.with_suffix(".txt").write_text(words)


def main(folder: Path) -> None:
    sentences = Path(__file__).with_name("sentences.txt").read_text().splitlines()
    for number, name in enumerate(VOICES):
        hf_hub_download("rhasspy/piper-voices", f"{name}.onnx.json")
        voice = PiperVoice.load(hf_hub_download("rhasspy/piper-voices", f"{name}.onnx"))
        rate = voice.config.sample_rate
        pause = bytes(BYTES_PER_SAMPLE * (rate // 4))
        spoken = [
            b"".join(part.audio_int16_bytes + pause for part in voice.synthesize(sentence))
            for sentence in sentences
        ]
        for first in range(0, len(sentences), 2):
            pair = slice(first, first + 2)
            write(folder / f"short-{number}-{first}", " ".join(sentences[pair]), b"".join(spoken[pair]), rate)
        write(folder / f"long-{number}", " ".join(sentences), b"".join(spoken), rate)
        if number == 0:
            write(folder / "ten-seconds", "", b"".join(spoken)[: 10 * rate * BYTES_PER_SAMPLE], rate)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
