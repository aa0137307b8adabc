"""How a NewtonCG step scales with the vocabulary, the steps taken and the sequence length.

    python -m benchmarks.scaling

Each measurement of memory has a process of its own. Needs Linux.
"""

import re
import statistics
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import torch
import torch.nn.functional as F
from torch import nn

from benchmarks.setup_process import prepare
from newtoncg import NewtonCG

WIDTH, WORDS = 64, 10_000


class Trainer:
    """A sparse table and an RNN, learning random labels."""

    def __init__(self, rows: int = WORDS) -> None:
        torch.manual_seed(0)
        self.table = nn.Embedding(rows, WIDTH, sparse=True)
        self.rnn, self.head = nn.RNN(WIDTH, WIDTH, batch_first=True), nn.Linear(WIDTH, 2)
        self.optimizer = NewtonCG(nn.ModuleList([self.table, self.rnn, self.head]).parameters())

    def step(self, seed: int, length: int) -> float:
        """Return the seconds taken. A seed picks the same words, spread over the whole table."""
        generator = torch.Generator().manual_seed(seed)
        ids = torch.randint(WORDS, (32, length), generator=generator)
        labels = torch.randint(2, (32,), generator=generator)
        ids *= self.table.num_embeddings // WORDS
        start = time.perf_counter()
        self.optimizer.step(
            lambda: F.cross_entropy(self.head(self.rnn(self.table(ids))[0].mean(1)), labels)
        )
        return time.perf_counter() - start


def megabytes(field: str = "VmRSS") -> float:
    """Resident memory now or, as "VmHWM", at its peak. `getrusage` would include the parent's."""
    status = Path("/proc/self/status").read_text()
    return int(re.search(rf"{field}:\s*(\d+)", status)[1]) * 1024 / 1e6


def vocabulary() -> str:
    trainers = Trainer(WORDS), Trainer(1_000_000)
    times = [[trainer.step(seed, 32) for trainer in trainers] for seed in range(210)]
    small, large = (statistics.mean(column) * 1e3 for column in zip(*times[10:], strict=True))
    return f"10,000 rows {small:.1f} ms, 1,000,000 rows {large:.1f} ms: {large / small:.2f} times"


def steps() -> str:
    trainer, readings = Trainer(), []
    for step in range(1, 2001):
        trainer.step(step, 16 + step % 17)
        if step in (100, 500, 1000, 2000):
            readings.append(f"{megabytes():.0f} MB after {step}")
    return ", ".join(readings) + " steps"


def length(tokens: int) -> str:
    trainer = Trainer()
    trainer.step(0, 2)
    before = megabytes()
    for seed in range(3):
        trainer.step(seed, tokens)
    growth = megabytes("VmHWM") - before
    return f"{tokens} tokens: {growth:.0f} MB above the idle process"


def main() -> None:
    print(prepare(threads=1))
    print(vocabulary())
    fresh = {"mp_context": get_context("spawn"), "max_tasks_per_child": 1}
    with ProcessPoolExecutor(1, initializer=torch.set_num_threads, initargs=(1,), **fresh) as pool:
        print(pool.submit(steps).result())
        print(*pool.map(length, (256, 640, 1280, 2560)), sep="\n")
