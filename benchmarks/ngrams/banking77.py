"""On banking77, race `newtoncg train` against the same search and refit in scikit-learn."""

import argparse
import tempfile
import time
from pathlib import Path

import numpy as np
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline, make_union

from benchmarks.ngrams.command import newtoncg
from newtoncg.data.corpora.read_examples import read_examples
from newtoncg.tasks.classify.problem import make_problem
from newtoncg.tasks.settings import TrainSettings
from newtoncg.training.problem import Problem


def search_and_refit(problem: Problem, solver: str, values: list[float]):
    """Try each C from the last solution, and refit at the most accurate one."""
    train, validation = problem.train, problem.validation
    features = make_union(
        TfidfVectorizer(ngram_range=(1, 2), min_df=2, sublinear_tf=True),
        TfidfVectorizer(analyzer="char_wb", ngram_range=(1, 5), min_df=2, sublinear_tf=True),
    )
    fitted, held = features.fit_transform(train.texts), features.transform(validation.texts)
    model = LogisticRegression(solver=solver, max_iter=1000, warm_start=True)
    scores = [
        model.set_params(C=c).fit(fitted, train.targets).score(held, validation.targets)
        for c in values
    ]
    model.set_params(C=values[np.argmax(scores)], warm_start=False)  # The columns will differ.
    targets = np.concatenate([train.targets, validation.targets])
    return make_pipeline(features, model).fit(train.texts + validation.texts, targets), max(scores)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds banking77/")
    parser.add_argument("--rows", type=int, default=10_003)
    parser.add_argument("--solvers", nargs="+", default=["newton-cg", "lbfgs"])
    arguments = parser.parse_args()
    path = arguments.data / "banking77" / "train.csv"
    with tempfile.TemporaryDirectory() as folder:
        ours = newtoncg("train", path, "--out", folder, "--limit", arguments.rows)
    values = [trial["c"] for trial in ours.json["search"]]
    print(f"newtoncg: validation {ours.json['validation']['accuracy']:.2%}, {ours}", flush=True)

    # Unlike newtoncg, scikit-learn is not charged for starting, reading or saving.
    problem = make_problem(read_examples(path), TrainSettings(limit=arguments.rows))
    for solver in arguments.solvers:
        started, cpu_started = time.perf_counter(), time.process_time()
        _, accuracy = search_and_refit(problem, solver, values)
        seconds, cpu_seconds = time.perf_counter() - started, time.process_time() - cpu_started
        print(
            f"scikit-learn, {solver}: validation {accuracy:.2%}, {seconds:.1f} s; "
            f"time ratio {ours.seconds / seconds:.2f} (CPU {ours.cpu_seconds / cpu_seconds:.2f})",
            flush=True,
        )


if __name__ == "__main__":
    main()
