"""NewtonCG beside Adam on the bidirectional RNN of `newtoncg train imdb --model rnn`.

    python benchmarks/imdb_rnn.py step    # the cost of a step, on the same batches
    python benchmarks/imdb_rnn.py loss    # one epoch of NewtonCG against two of tuned Adam

Adam is fused and runs the stock `nn.RNN`. Both get the same weights, batches and schedule.
"""

import argparse
import copy
import statistics
import time
from functools import partial

import numpy as np
from setup_process import prepare

from newtoncg.data.read import read_examples
from newtoncg.training.loop import train_epochs
from newtoncg.training.neural import prepare_task
from newtoncg.training.optimizers import make_optimizer, take_step
from newtoncg.training.prepare import make_problem
from newtoncg.training.settings import TrainSettings

RATES = (3e-4, 1e-3, 3e-3, 1e-2, 3e-2)


def tasks(seeds: int, max_length: int):
    """One task a seed. The split stays the same, so that their losses can be compared."""
    problem = make_problem(read_examples("imdb"), TrainSettings(model="rnn"))
    for seed in range(seeds):
        yield prepare_task(problem, TrainSettings(model="rnn", seed=seed, max_length=max_length))


def step_cost(max_length: int, steps: int = 200, block: int = 20) -> None:
    """The optimizers take turns, so that a change in the machine's speed hits both."""
    (task,) = tasks(1, max_length)
    batches = task.batches(np.random.default_rng(0))
    runs = {name: copy.deepcopy(task) for name in ("adam", "newton-cg")}
    optimizers = {name: make_optimizer(run.model, name) for name, run in runs.items()}
    seconds = {name: [] for name in runs}
    for first in range(0, steps + block, block):
        for name, run in runs.items():
            start = time.perf_counter()
            for rows in batches[first : first + block]:
                take_step(optimizers[name], partial(run.loss, rows), 1.0, None)
            seconds[name].append(time.perf_counter() - start)
    adam, ours = (sum(times[1:]) / steps for times in seconds.values())  # the first warms up
    print(f"Adam {adam * 1e3:.0f} ms, NewtonCG {ours * 1e3:.0f} ms a step: {ours / adam:.2f} times")


def losses(seeds: int, max_length: int, rates: list[float]) -> None:
    """The first seed tries all of Adam's rates, and the others its best two."""
    runs = {("newton-cg", None, 1): [], **{("adam", rate, 2): [] for rate in rates}}
    chosen = list(runs)
    for seed, task in enumerate(tasks(seeds, max_length)):
        for name, rate, epochs in chosen:
            run = copy.deepcopy(task)
            history = train_epochs(run, make_optimizer(run.model, name, rate), epochs, seed=seed)
            loss = min(epoch.validation["loss"] for epoch in history)
            runs[name, rate, epochs].append(loss)
            print(f"seed {seed}, {name}, rate {rate}: {loss:.3f}", flush=True)
        chosen[1:] = sorted(chosen[1:], key=runs.get)[:2]
    for (name, rate, epochs), results in runs.items():
        each, mean = ", ".join(f"{loss:.3f}" for loss in results), statistics.mean(results)
        print(f"| {name} | {rate or ''} | {epochs} | {each} | {mean:.3f} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["step", "loss"])
    parser.add_argument("--max-length", type=int, default=256, help="as in the 2021 study")
    parser.add_argument("--rates", type=float, nargs="*", default=RATES)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--threads", type=int, default=1)
    arguments = parser.parse_args()
    print(prepare(arguments.threads))
    if arguments.what == "step":
        step_cost(arguments.max_length)
    else:
        losses(arguments.seeds, arguments.max_length, arguments.rates)


if __name__ == "__main__":
    main()
