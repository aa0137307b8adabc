"""How soon banking77's n-gram model answers, beside fastText and `import torch`.

Every time is the least of several rounds that take turns. Answers are timed in CPU time, and new
processes by the clock.
fastText gets texts that are already lower-cased and split, on nobody's clock.
"""

import csv
import random
import re
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import fasttext

from benchmarks.tasks import command, data_folder
from newtoncg import load

ROUNDS = 5
TEXT = "my card has not arrived"


def records(name: str) -> list[list[str]]:
    with (data_folder() / "banking77" / name).open(encoding="utf-8", newline="") as file:
        return list(csv.reader(file))[1:]


def run() -> list[dict]:
    texts, labels = zip(*records("test.csv"), strict=True)
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        command.newtoncg("train", data_folder() / "banking77/train.csv", "--out", folder / "ours")
        ours, split = load(folder / "ours"), list(map(_words, texts))
        calls = {"newtoncg": lambda: [ours.predict([text]) for text in texts]}
        answers = {"newtoncg": ours.predict(texts)}
        for name, longest in ("fastText, words", 1), ("fastText, word pairs", 2):
            peer = _fasttext(folder / "train.txt", longest)
            calls[name] = lambda p=peer: list(map(p.predict, split))
            answers[name] = [best.removeprefix("__label__") for (best,) in peer.predict(split)[0]]
        times = _least(calls, time.process_time)
        starts = _starts(folder)
    rows = [
        {
            "system": name,
            "accuracy": sum(map(str.__eq__, answers[name], labels)) / len(labels),
            "ms for one text": 1000 * times[name] / len(texts),
        }
        for name in calls
    ]
    rows += [
        {"system": name, "ms to start and end": 1000 * seconds} for name, seconds in starts.items()
    ]
    return [{"data": "banking77", **row} for row in rows]


def _starts(folder: Path) -> dict[str, float]:
    """Time new processes, from their start to their end."""
    (file := folder / "text.txt").write_text(TEXT, "utf-8")
    return _least(
        {
            "newtoncg predict": lambda: command.newtoncg("predict", folder / "ours", file),
            "import torch": lambda: command.python("-c", "import torch"),
        }
    )


def _least(calls: dict[object, Callable], clock: Callable[[], float] = time.perf_counter) -> dict:
    times = dict.fromkeys(calls, float("inf"))
    for _ in range(ROUNDS):
        for name, call in calls.items():
            started = clock()
            call()
            times[name] = min(times[name], clock() - started)
    return times


def _words(text: str) -> str:
    return " ".join(re.findall(r"\w+|\S", text.lower()))


def _fasttext(path: Path, longest: int):
    """Its default of 100 dimensions, and enough epochs to learn."""
    rows = records("train.csv")
    random.Random(0).shuffle(rows)
    path.write_text("\n".join(f"__label__{label} {_words(text)}" for text, label in rows), "utf-8")
    return fasttext.train_supervised(
        str(path), wordNgrams=longest, epoch=25, lr=0.5, thread=1, verbose=0
    )
