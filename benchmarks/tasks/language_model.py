"""The default GPT on Tiny Shakespeare's last tenth beside xz."""

import gzip
import lzma
import tempfile
import time
from itertools import product
from pathlib import Path

from benchmarks.tasks import data_folder
from benchmarks.tasks.command import newtoncg

DATA = "tinyshakespeare"


def run() -> list[dict]:
    text = gzip.decompress((data_folder() / DATA / "input.txt.gz").read_bytes())
    cut = len(text) * 9 // 10
    with tempfile.TemporaryDirectory() as scratch:
        return [ours(text[:cut], text[cut:], Path(scratch)), xz(text[:cut], text[cut:])]


def ours(train: bytes, test: bytes, scratch: Path) -> dict:
    (scratch / "train.txt").write_bytes(train)
    (scratch / "test.txt").write_bytes(test)
    flags = "--task", "language-model", "--out", scratch / "model"
    seconds = newtoncg("train", scratch / "train.txt", *flags).cpu_seconds
    bits = newtoncg("evaluate", scratch / "model", scratch / "test.txt").json["bits_per_byte"]
    return {"data": DATA, "system": "newtoncg", "bits a byte": bits, "seconds": seconds}


def xz(train: bytes, test: bytes) -> dict:
    """Count what the test text adds to the packed training text, at the settings best for that."""

    def size(text: bytes, options: dict) -> int:
        return len(lzma.compress(text, filters=[{"id": lzma.FILTER_LZMA2, "preset": 9, **options}]))

    started = time.process_time()
    grid = [{"lc": lc, "pb": pb} for lc, pb in product((2, 3, 4), (0, 2))]
    best = min(grid, key=lambda options: size(train, options))
    bits = 8 * (size(train + test, best) - size(train, best)) / len(test)
    seconds = time.process_time() - started
    return {"data": DATA, "system": "xz", "bits a byte": bits, "seconds": seconds}
