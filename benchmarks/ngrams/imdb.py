"""On IMDB, race `newtoncg train` against fastText, and its solver against scikit-learn's."""

import argparse
import random
import re
import tempfile
import time
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path

import fasttext
import numpy as np
import torch
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression

from benchmarks.ngrams.command import newtoncg, python, write_csv
from newtoncg.data.corpora.imdb import read_imdb
from newtoncg.models.linear import Head, SparseMatrix
from newtoncg.tasks.classify.objective import CrossEntropy
from newtoncg.training.linear.ngrams import NgramFeatures
from newtoncg.training.linear.solver import Solver

Rows = list[tuple[str, str]]
Solution = tuple[np.ndarray, float]

FASTTEXT = """
import sys, fasttext
_, path, model, threads = sys.argv
options = dict(wordNgrams=2, epoch=25, thread=int(threads), verbose=0)
fasttext.train_supervised(path, **options).save_model(model)
"""
PEERS = {
    "liblinear, dual": {"solver": "liblinear", "dual": True},
    "liblinear": {"solver": "liblinear"},
    "newton-cg": {"solver": "newton-cg"},
    "lbfgs": {"solver": "lbfgs"},
    "sag": {"solver": "sag"},
    "saga": {"solver": "saga"},
}
TOLERANCES = [10 ** (-power / 2) for power in range(-1, 19)]
DEFAULT_TOLERANCE = 1e-4
CLOSE_ENOUGH = 1e-4
GIVE_UP = 2  # Times as long as newtoncg took.


def race_fasttext(train: Rows, test: Rows, folder: Path) -> float:
    """Time each from its file to its saved model, in a fresh process. Return the C chosen."""
    ours = newtoncg("train", write_csv(folder / "train.csv", train), "--out", folder / "ours")
    scores = newtoncg("evaluate", folder / "ours", write_csv(folder / "test.csv", test)).json
    print(f"newtoncg: accuracy {scores['accuracy']:.2%}, {ours.seconds:.1f} s", flush=True)

    model, path = folder / "theirs.bin", write_fasttext(folder / "train.txt", train)
    theirs = python("-c", FASTTEXT, path, model, torch.get_num_threads())
    test_path = write_fasttext(folder / "test.txt", test)
    _, accuracy, _ = fasttext.load_model(str(model)).test(str(test_path))
    print(f"fastText: accuracy {accuracy:.2%}, {theirs.seconds:.1f} s")
    cpu_ratio = ours.cpu_seconds / theirs.cpu_seconds
    print(f"time ratio {ours.seconds / theirs.seconds:.2f} (CPU {cpu_ratio:.2f})", flush=True)
    return ours.json["c"]


def write_fasttext(path: Path, rows: Rows) -> Path:
    """fastText needs lower case and punctuation split off, which is done here on nobody's clock."""
    with path.open("w", encoding="utf-8") as file:
        for text, label in rows:
            print(f"__label__{label}", *re.findall(r"\w+|\S", text.lower()), file=file)
    return path


class SolverRace:
    """Every solver starts at zero on one matrix, and is timed from SciPy's form of it."""

    def __init__(self, rows: Rows, c: float) -> None:
        self.c, self.targets = c, torch.tensor([int(label == "pos") for _, label in rows])
        features = NgramFeatures([text for text, _ in rows], CrossEntropy(2))
        _, self.single, _ = features.matrices(self.targets)
        self.double = self.single.astype(np.float64)

    def run(self) -> None:
        primal, solution = timed(partial(self.peer, PEERS["liblinear"]), DEFAULT_TOLERANCE)
        dual, _ = timed(partial(self.peer, PEERS["liblinear, dual"]), DEFAULT_TOLERANCE)
        goal = self.objective(*solution)
        print(f"LIBLINEAR at C = {self.c:g}: {goal:.3f} in {primal:.2f} s (dual: {dual:.2f} s)")
        ours = self.time("newtoncg", self.ours, goal, limit=np.inf)
        fastest = min(
            self.time(name, partial(self.peer, options), goal, GIVE_UP * ours)
            for name, options in PEERS.items()
        )
        print(f"time ratio to LIBLINEAR at its default tolerance {ours / min(primal, dual):.2f}")
        print(f"time ratio to the fastest peer at its best tolerance {ours / fastest:.2f}")

    def time(self, name: str, solve: Callable, goal: float, limit: float) -> float:
        """Return the best of three times at the loosest tolerance that reaches the goal."""
        for tolerance in TOLERANCES:
            seconds, solution = timed(solve, tolerance)
            if (reached := self.objective(*solution)) <= goal * (1 + CLOSE_ENOUGH):
                seconds = min(seconds, *(timed(solve, tolerance)[0] for _ in range(2)))
                print(f"{name}: {reached:.3f} in {seconds:.2f} s, tolerance {tolerance:.1g}")
                return seconds
            if seconds > limit:
                break
        print(f"{name}: still at {reached:.3f} after {seconds:.2f} s", flush=True)
        return np.inf

    def ours(self, tolerance: float) -> Solution:
        start = Head.zeros(self.single.shape[1], columns=1)
        loss = CrossEntropy(2).loss
        solver = Solver(SparseMatrix(self.single), self.targets, loss, start, self.c, tolerance)
        while not solver.done:
            solver.step()
        weight, bias = solver.head()
        return weight[:, 0].double().numpy(), bias.item()

    def peer(self, options: dict, tolerance: float) -> Solution:
        model = LogisticRegression(C=self.c, tol=tolerance, max_iter=200, random_state=0, **options)
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            model.fit(self.double, self.targets.numpy())
        return model.coef_[0], model.intercept_[0]

    def objective(self, weight: np.ndarray, bias: float) -> float:
        margins = (2 * self.targets.numpy() - 1) * (self.double @ weight + bias)
        return np.logaddexp(0, -margins).sum() + weight @ weight / (2 * self.c)


def timed(solve: Callable[[float], Solution], tolerance: float) -> tuple[float, Solution]:
    started = time.perf_counter()
    solution = solve(tolerance)
    return time.perf_counter() - started, solution


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=25_000, help="a fifth of them are for testing")
    parser.add_argument("--c", type=float, help="race the solvers alone, at this C")
    arguments = parser.parse_args()
    reviews = read_imdb()
    rows = list(zip(reviews.texts, reviews.labels, strict=True))
    rows = random.Random(0).sample(rows, arguments.rows)
    test, train = rows[: len(rows) // 5], rows[len(rows) // 5 :]
    print(f"{len(train):,} rows to train, {len(test):,} to test, {torch.get_num_threads()} threads")
    with tempfile.TemporaryDirectory() as folder:
        c = arguments.c or race_fasttext(train, test, Path(folder))
    SolverRace(train, c).run()


if __name__ == "__main__":
    main()
