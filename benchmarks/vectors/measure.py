"""Peak memory of whole commands on a generated fastText file of 2,000,000 words by 300 numbers.

    python -m benchmarks.vectors

Needs Linux, the `imdb` extra and 4.5 GB of temporary disk. The file holds every IMDB word, spread
from its first line to its last, so that training keeps as many rows as it ever could.
"""

import argparse
import os
import random
import re
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from newtoncg.data.corpora.read_examples import read_examples

DIMENSIONS = 300


def generate(path: Path, words: int) -> None:
    """Reuse a thousand rows of numbers: formatting them all would take longer than reading."""
    rng = random.Random(0)
    rows = [" ".join(f"{rng.gauss(0, 0.1):.4f}" for _ in range(DIMENSIONS)) for _ in range(1000)]
    real = {
        word for text in read_examples("imdb").texts for word in re.findall(r"\w+", text.lower())
    }
    places = dict(zip(rng.sample(range(words), len(real)), sorted(real), strict=True))
    with path.open("w", encoding="utf-8") as file:
        file.write(f"{words} {DIMENSIONS}\n")
        for index in range(words):
            file.write(f"{places.get(index, f'filler{index}')} {rows[index % len(rows)]} \n")


def measure(folder: str, arguments: str) -> None:
    start = time.perf_counter()
    command = [sys.executable, "-m", "newtoncg", *arguments.split()]
    with subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"newtoncg {arguments} failed")
    print(
        f"{usage.ru_maxrss * 1024 / 1e6:5.0f} MB {usage.ru_utime + usage.ru_stime:5.0f} s CPU "
        f"{time.perf_counter() - start:5.0f} s wall  newtoncg {arguments}",
        flush=True,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--words", type=int, default=2_000_000, help="at least 100,000")
    words = parser.parse_args().words
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "big.vec")
        with ProcessPoolExecutor(1) as pool:  # A child's peak memory starts from its parent's.
            pool.submit(generate, path, words).result()
        print(f"{words:,} x {DIMENSIONS}, {path.stat().st_size / 1e9:.1f} GB", flush=True)
        measure(folder, "train imdb --model attention --epochs 1 --embeddings big.vec --out model")
        measure(folder, "vectors nearest big.vec movie")
        measure(folder, "vectors nearest model movie")
