"""Draw docs/demo.svg from the stored runs of `make demo`. A given results.json replaces them.

python -m benchmarks.demo [runs/demo-compare/results.json]
"""

import shutil
import sys

from matplotlib.figure import Figure

from benchmarks.pages import DOCS, RESULTS, save_plot
from newtoncg.experiments.results import read_results

STORED = RESULTS / "demo.json"


def plot() -> Figure:
    figure = Figure(figsize=(7, 3), layout="constrained")
    axes = figure.subplots()
    for result in read_results(STORED)[1]:
        seconds, losses = zip(
            *((p.seconds, p.validation["loss"]) for p in result.curve), strict=True
        )
        rate = result.run.lr
        axes.plot(seconds, losses, label=f"Adam at {rate:g}" if rate else "NewtonCG")
    axes.set(xlabel="Seconds of training", ylabel="Validation loss")
    axes.spines[["top", "right"]].set_visible(False)
    figure.legend(loc="outside right upper", frameon=False)
    return figure


if __name__ == "__main__":
    for given in sys.argv[1:2]:
        shutil.copy(given, STORED)
    save_plot(plot(), DOCS / "demo.svg")
