"""The default GPT on Tiny Shakespeare's last tenth beside xz, and how preparation scales."""

import gzip
import json
import lzma
import subprocess
import sys
import tempfile
import time
from itertools import product
from pathlib import Path

from benchmarks.tasks import data_folder

DATA = "tinyshakespeare"

_PREPARE = """
import json, resource, sys, time
from newtoncg.tasks.language_model.corpus import read_corpus
from newtoncg.tasks.settings import TrainSettings
from newtoncg.tasks.spec import Data

started = time.perf_counter()
read_corpus(Data(sys.argv[1]), TrainSettings(task="language-model"))
peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024
print(json.dumps({"peak MB": peak, "seconds": time.perf_counter() - started}))
"""


def run() -> list[dict]:
    text = gzip.decompress((data_folder() / DATA / "input.txt.gz").read_bytes())
    cut = len(text) * 9 // 10
    with tempfile.TemporaryDirectory() as scratch:
        return [
            ours(text[:cut], text[cut:], Path(scratch)),
            xz(text[:cut], text[cut:]),
            *(preparation(text, copies, Path(scratch)) for copies in (10, 100)),
        ]


def ours(train: bytes, test: bytes, scratch: Path) -> dict:
    (scratch / "train.txt").write_bytes(train)
    (scratch / "test.txt").write_bytes(test)
    command, model = ["-m", "newtoncg"], scratch / "model"
    flags = ["--task", "language-model", "--out", model, "--json"]
    started = time.perf_counter()
    _python(*command, "train", scratch / "train.txt", *flags)
    seconds = time.perf_counter() - started
    bits = _python(*command, "evaluate", model, scratch / "test.txt", "--json")["bits_per_byte"]
    return {"data": DATA, "system": "newtoncg", "bits a byte": bits, "seconds": seconds}


def xz(train: bytes, test: bytes) -> dict:
    """Count what the test text adds to the packed training text, at the settings best for that."""

    def size(text: bytes, options: dict) -> int:
        return len(lzma.compress(text, filters=[{"id": lzma.FILTER_LZMA2, "preset": 9, **options}]))

    started = time.perf_counter()
    grid = [{"lc": lc, "pb": pb} for lc, pb in product((2, 3, 4), (0, 2))]
    best = min(grid, key=lambda options: size(train, options))
    bits = 8 * (size(train + test, best) - size(train, best)) / len(test)
    seconds = time.perf_counter() - started
    return {"data": DATA, "system": "xz", "bits a byte": bits, "seconds": seconds}


def preparation(text: bytes, copies: int, scratch: Path) -> dict:
    """Measure all that comes before the first step: reading, the subwords and the tokens."""
    with (scratch / "copies.txt").open("wb") as file:
        file.writelines([text] * copies)
    figures = _python("-c", _PREPARE, scratch / "copies.txt")
    return {"data": f"{DATA} × {copies}", "system": "newtoncg, preparing only", **figures}


def _python(*arguments: object) -> dict:
    return json.loads(subprocess.check_output([sys.executable, *map(str, arguments)]))
