"""Compare the time and memory of `newtoncg train` on IMDB and on ten times its rows."""

import argparse
import random
import tempfile
from collections.abc import Iterator
from pathlib import Path

from benchmarks.ngrams.command import newtoncg, write_csv
from newtoncg.data.corpora.imdb import read_imdb


def enlarged(rows: list[tuple[str, str]], times: int) -> Iterator[tuple[str, str]]:
    """Yield the reviews, then new ones: each with its sentences drawn from reviews of its label."""
    yield from rows
    draw, sentences = random.Random(0), {label: [] for _, label in rows}
    for text, label in rows:
        sentences[label] += text.split(". ")
    for text, label in rows * (times - 1):
        yield ". ".join(draw.choices(sentences[label], k=text.count(". ") + 1)), label


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=25_000, help="of the smaller file")
    parser.add_argument("--times", type=int, default=10)
    arguments = parser.parse_args()
    reviews = read_imdb()
    rows = list(zip(reviews.texts, reviews.labels, strict=True))
    rows = random.Random(0).sample(rows, arguments.rows)
    runs = []
    for times in (1, arguments.times):
        with tempfile.TemporaryDirectory() as folder:
            path = write_csv(Path(folder, "reviews.csv"), enlarged(rows, times))
            runs.append(newtoncg("train", path, "--out", Path(folder, "model")))
        print(f"{len(rows) * times:,} rows: {runs[-1]}", flush=True)
    small, large = runs
    print(
        f"time ratio {large.seconds / small.seconds:.1f} "
        f"(CPU {large.cpu_seconds / small.cpu_seconds:.1f}), "
        f"memory ratio {large.peak_mb / small.peak_mb:.1f}"
    )


if __name__ == "__main__":
    main()
