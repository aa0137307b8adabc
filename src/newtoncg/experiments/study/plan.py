"""Every run of the study, as plain data."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import product
from typing import Any, get_args

from newtoncg.experiments.plan import rates_around
from newtoncg.experiments.records import Run, Stage
from newtoncg.experiments.study.settings import (
    SCALES,
    ExperimentName,
    Model,
    Scale,
    Size,
    StudySettings,
)

Rows = dict[str, list[Run]]  # By the name of a row, the runs whose best it shows.

THESIS, REFERENCE, PLAIN_SGD = "Classic, thesis", "Classic, reference", "Plain SGD"

_BATCH_SIZE = 32
_PEERS = {"Adam": 1e-4, "RMSprop": 1e-4, "AdaGrad": 1e-2, "SGD": 1e-3}  # The study's best rates.
_RATES = (1e-6, 1e-5, 1e-4, 1e-3, 1e-2, 1e-1)
_TESTS = ("thesis", "reference")
# Rates and values of τ: the study's grids, and the best point that it found on each.
_GRIDS = {"rnn": ((0.01, 0.001), (0.1, 10, 1000)), "attention": ((0.1, 0.01, 0.001), (0.1, 1, 10))}
_BEST = {"rnn": (0.01, 1000), "attention": (0.1, 10)}


@dataclass(frozen=True, eq=False)
class Part:
    """One experiment on one model."""

    experiment: ExperimentName
    model: Model
    rows: Rows

    @property
    def runs(self) -> list[Run]:
        return [run for runs in self.rows.values() for run in runs]


def plan(settings: StudySettings) -> Iterator[Part]:
    """Yield all experiments on both models, those that tell the most first."""
    for experiment, model in product(get_args(ExperimentName), get_args(Model)):
        rows = _EXPERIMENTS[experiment](model, SCALES[settings.scale])
        seeded = {name: [replace(run, seed=settings.seed) for run in rows[name]] for name in rows}
        yield Part(experiment, model, seeded)


def _comparison(model: Model, scale: Scale) -> Rows:
    size = scale.sizes[model].comparison
    peers = {
        f"{name}, rate {rate:g}": [_run(model, size, name.lower(), rate)]
        for name, rate in [*_PEERS.items(), ("Adam", scale.adam_rate)]
    }
    aided = replace(_run(model, size, "adam"), decay=True, clip=1.0)
    peers["Adam, tuned"] = [replace(aided, lr=rate) for rate in rates_around(3e-3)]
    return {name: [run] for name, run in _challengers(model, size).items()} | peers


def _handover(model: Model, scale: Scale) -> Rows:
    first, second = scale.sizes[model].handover
    adam = Stage(
        optimizer="adam",
        lr=scale.adam_rate,
        epochs=first.epochs,
        decay=scale.hurried,
        clip=1.0 if scale.hurried else None,
        points=first.points,
    )
    later = _challengers(model, second)
    # This tells whether a collapse comes from a few exploding gradients.
    later[f"{PLAIN_SGD}, clipped"] = replace(later[PLAIN_SGD], clip=1.0)
    return {name: [replace(run, before=(adam,))] for name, run in later.items()}


def _rates(model: Model, scale: Scale) -> Rows:
    size = scale.sizes[model].rates
    return {name: [_run(model, size, name.lower(), rate) for rate in _RATES] for name in _PEERS}


def _grid(model: Model, scale: Scale) -> Rows:
    classic = partial(_run, model, scale.sizes[model].grid, "classic")
    return {
        f"Classic, {test}, rate {rate:g}, τ {tau:g}": [classic(rate, tau=tau, descent_test=test)]
        for test in _TESTS
        for rate, tau in product(*_GRIDS[model])
    }


def _lengths(model: Model, scale: Scale) -> Rows:
    return {
        f"Adam, {size.tokens} tokens": [_run(model, size, "adam", scale.adam_rate)]
        for size in scale.sizes[model].lengths
    }


def _challengers(model: Model, size: Size) -> dict[str, Run]:
    """The study's optimizer at its best settings, what it may have amounted to, and today's."""
    run, (rate, tau) = partial(_run, model, size), _BEST[model]
    return {
        THESIS: run("classic", rate, tau=tau, descent_test="thesis"),
        REFERENCE: run("classic", rate, tau=tau, descent_test="reference"),
        PLAIN_SGD: run("sgd", rate, momentum=0),
        "NewtonCG": run("newton-cg"),
        "NewtonCG, decay": replace(run("newton-cg"), decay=True),
    }


def _run(model: Model, size: Size, optimizer: str, lr: float | None = None, **options: Any) -> Run:
    return Run(
        optimizer=optimizer,
        lr=lr,
        options=options,
        epochs=size.epochs,
        decay=False,
        points=size.points,
        batch_size=_BATCH_SIZE,
        problem={"model": model, "reviews": size.reviews, "tokens": size.tokens},
    )


_EXPERIMENTS: dict[ExperimentName, Callable[[Model, Scale], Rows]] = {
    "comparison": _comparison,
    "handover": _handover,
    "rates": _rates,
    "grid": _grid,
    "lengths": _lengths,
}
