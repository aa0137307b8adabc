"""How indexing and a query grow with the rows, which are Multi30k's English captions, numbered.

Encoding a million would take hours on one core, so the larger indexes get random vectors of the
same width. All else about them is real, and so are the queries' vectors.
"""

import gzip
import json
import statistics
import sys
import tempfile
import time
from itertools import cycle, islice
from pathlib import Path

import numpy as np

from benchmarks.tasks import data_folder
from benchmarks.tasks.command import once, python

SIZES = {1000: "real", 10_000: "real", 100_000: "random", 1_000_000: "random"}


def captions(split: str) -> list[str]:
    with gzip.open(data_folder() / "multi30k" / f"{split}.en.gz", "rt", encoding="utf-8") as file:
        return file.read().splitlines()


def run() -> list[dict]:
    return [
        {"data": f"{rows:,} captions", "system": f"newtoncg, {vectors} vectors"}
        | once(f"search-scale-{rows}", lambda rows=rows: _measure(rows))
        for rows, vectors in SIZES.items()
    ]


def _measure(rows: int) -> dict:
    with tempfile.TemporaryDirectory() as folder:
        texts, index = Path(folder, "texts.jsonl"), Path(folder, "index")
        with texts.open("w") as file:
            for n, text in enumerate(islice(cycle(captions("train")), rows)):
                print(json.dumps({"id": n, "text": f"{text} {n}"}), file=file)
        module = __name__ if SIZES[rows] == "random" else "newtoncg"
        indexed = python("-m", module, "index", texts, "--out", index)
        query = python("-m", __name__, "time", index).json
    return {"megabytes to index": indexed.megabytes, **query, "seconds": indexed.cpu_seconds}


def _index_at_random() -> None:
    from newtoncg.cli.main import main
    from newtoncg.inference.sentences import SentenceEncoder

    real, random = SentenceEncoder.encode, np.random.default_rng(0)

    def encode(self, texts, role, whole):
        if len(texts) == 2:  # The two by which an index knows its encoder.
            return real(self, texts, role, whole)
        vectors = random.random((len(texts), 384), np.float32) - 0.5
        return vectors / np.linalg.norm(vectors, axis=1, keepdims=True), np.ones(len(texts))

    SentenceEncoder.encode = encode
    main()


def _time_queries(folder: str) -> dict:
    from newtoncg.tasks.searching import Index

    index, times = Index(Path(folder), None, "cpu"), []
    for query in captions("val")[:30]:
        started = time.process_time()
        next(index.search([query], 5, 0.6))
        times.append(1000 * (time.process_time() - started))
    return {"ms a query": statistics.median(times), "ms at worst": max(times)}


if __name__ == "__main__":
    if sys.argv[1] == "index":
        _index_at_random()
    else:
        print(json.dumps(_time_queries(sys.argv[2])))
