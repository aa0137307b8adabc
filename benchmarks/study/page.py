"""Write the tables and the plot of docs/study.md from benchmarks/results/study.

python -m benchmarks.study.page
"""

import statistics
from collections.abc import Iterable

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from benchmarks.pages import DOCS, RESULTS, markdown, save_plot, write_page
from newtoncg.experiments.report.entries import Entry, Section
from newtoncg.experiments.results import Experiment, read_results
from newtoncg.experiments.study.outcome import loss_gap, outcome
from newtoncg.experiments.study.plan import PLAIN_SGD, REFERENCE, THESIS, plan
from newtoncg.experiments.study.settings import StudySettings
from newtoncg.experiments.study.summary import MODELS, PUBLISHED, section

PAGE = DOCS / "study.md"
_ACCURACIES = {
    REFERENCE: {"rnn": "68%, unstable", "attention": "74%"},
    "Adam, rate 0.0001": {"rnn": "73%", "attention": "80%"},
    "RMSprop, rate 0.0001": {"rnn": "74%", "attention": "80%"},
    "AdaGrad, rate 0.01": {"rnn": "73%", "attention": "68%"},
    "SGD, rate 0.001": {"rnn": "64%", "attention": "62%"},
}
_PENS = {
    THESIS: {"color": "#0072b2"},
    REFERENCE: {"color": "#d55e00", "linewidth": 2.6},
    PLAIN_SGD: {"color": "black", "linestyle": "dashed", "linewidth": 1},
    "NewtonCG": {"color": "#009e73"},
}

Sections = dict[tuple[str, str], list[Section]]  # By experiment and model, one for each seed.


def read_sections() -> Sections:
    """Return every experiment that a seed has finished."""
    sections: Sections = {}
    for path in sorted((RESULTS / "study").glob("*/results.json")):
        about, _ = read_results(path)
        stored = Experiment(path, about, make_task=None)
        for part in plan(StudySettings(scale=about["--scale"], seed=about["--seed"])):
            if all(map(stored.finished, part.runs)):
                seeds = sections.setdefault((part.experiment, part.model), [])
                seeds.append(section(part, stored.finished, {}))
    return sections


def tables(sections: Sections) -> dict[str, str]:
    """Return each block of the page by the name of its marker."""
    others = [
        [" ".join(dict.fromkeys(PUBLISHED[experiment, model] for model in MODELS))]
        + [sections[experiment, model][0].summary.answer for model in MODELS]
        for experiment in ("rates", "grid", "lengths")
    ]
    return {
        "tests": _tests(sections),
        "handover": _handover(sections),
        "comparison": "\n\n".join(_comparison(sections["comparison", m], m) for m in MODELS),
        "others": markdown(["The study (RNN, then attention)", "Our RNN", "Our attention"], others),
    }


def _tests(sections: Sections) -> str:
    rows = []
    for experiment, start in ("comparison", "from the start"), ("handover", "after Adam"):
        for model, name in MODELS.items():
            seeds = _by_name(sections[experiment, model])
            fired = (_figures(seeds[test], "fallback_fraction") for test in (THESIS, REFERENCE))
            gap = max(map(loss_gap, seeds[REFERENCE], seeds[PLAIN_SGD]))
            slow, quick = (sum(_figures(seeds[x], "seconds")) for x in (REFERENCE, PLAIN_SGD))
            shares = (_range(values, ".2%") for values in fired)
            rows.append([f"{name}, {start}", *shares, f"{gap:.2g}", f"{slow / quick:.0f}×"])
    header = ["Runs", "`thesis` fired", "`reference` fired"]
    return markdown([*header, "Widest gap in loss to SGD", "Time against SGD"], rows)


def _handover(sections: Sections) -> str:
    rnn, attention = (_by_name(sections["handover", model]) for model in MODELS)

    def each(entries: list[Entry], figure: str) -> str:
        return ", ".join(f"{100 * value:.1f}" for value in _figures(entries, figure))

    left = (each(seeds[THESIS], "start_accuracy") for seeds in (rnn, attention))
    rows = [["Adam, before the handover", "", *left]]
    for name in rnn:
        last = (each(seeds[name], "last_accuracy") for seeds in (rnn, attention))
        rows.append([name, each(rnn[name], "lowest_accuracy"), *last])
    return markdown(["Optimizer", "RNN, lowest", "RNN, last", "Attention, last"], rows)


def _comparison(seeds: list[Section], model: str) -> str:
    rows = [
        [
            name,
            _ACCURACIES.get(name, {}).get(model, ""),
            f"{_median(entries, 'highest_accuracy'):.1%} "
            f"({_range(_figures(entries, 'highest_accuracy'), '.1%')})",
            f"{_median(entries, 'last_accuracy'):.1%}",
            f"{_median(entries, 'best_loss'):.3f}",
            f"{_median(entries, 'seconds'):.0f}",
        ]
        for name, entries in _by_name(seeds).items()
    ]
    header = [MODELS[model], "The study", "Best accuracy", "Last", "Best loss", "Seconds"]
    return markdown(header, rows)


def plot(sections: Sections) -> Figure:
    """Draw the first seed's raw curves."""
    figure = Figure(figsize=(9, 3.4), layout="constrained")
    left, right = figure.subplots(1, 2)
    _draw(left, sections["comparison", "attention"][0], "loss")
    _draw(right, sections["handover", "rnn"][0], "accuracy")
    left.set(title="Attention, from the start", xlabel="Steps", ylabel="Validation loss")
    right.set(title="RNN, after Adam", xlabel="Steps after Adam's", ylabel="Validation accuracy")
    right.yaxis.set_major_formatter("{x:.0%}")
    figure.legend(handles=left.lines, loc="outside upper center", ncols=4, frameon=False)
    return figure


def _draw(axes: Axes, seed: Section, figure: str) -> None:
    for name, pen in _PENS.items():
        (result,) = _by_name([seed])[name][0].runs
        handed = sum(stage.points for stage in result.run.before)
        curve = result.curve[max(handed - 1, 0) :]
        steps = [point.step - (curve[0].step if handed else 0) for point in curve]
        axes.plot(steps, [point.validation[figure] for point in curve], label=name, **pen)
    axes.spines[["top", "right"]].set_visible(False)


def _by_name(seeds: list[Section]) -> dict[str, list[Entry]]:
    rows = zip(*(seed.entries for seed in seeds), strict=True)
    return {entries[0].name: list(entries) for entries in rows}


def _figures(entries: Iterable[Entry], figure: str) -> list[float]:
    return [outcome(entry)[figure] for entry in entries]


def _range(values: list[float], layout: str) -> str:
    return " to ".join(dict.fromkeys(format(end(values), layout) for end in (min, max)))


def _median(entries: Iterable[Entry], figure: str) -> float:
    return statistics.median(_figures(entries, figure))


if __name__ == "__main__":
    stored = read_sections()
    write_page(PAGE, tables(stored))
    save_plot(plot(stored), PAGE.with_suffix(".svg"))
