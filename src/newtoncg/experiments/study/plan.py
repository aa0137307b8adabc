"""Every run of the study, as plain data."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import product
from typing import Any, get_args

from newtoncg.experiments.plan import rates_around
from newtoncg.experiments.records import Run, Stage
from newtoncg.experiments.study.settings import SCALES, ExperimentName, Model, Size, StudySettings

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


def plan(settings: StudySettings) -> list[Part]:
    """List all experiments on both models, those that tell the most first."""
    pairs = product(get_args(ExperimentName), get_args(Model))
    return [Part(name, model, _rows(name, model, settings)) for name, model in pairs]


def _rows(experiment: ExperimentName, model: Model, settings: StudySettings) -> Rows:
    scale = SCALES[settings.scale]
    sizes = scale.sizes[model][experiment]

    def run(optimizer: str, lr: float | None = None, size: Size = sizes[-1], **options: Any) -> Run:
        return Run(
            optimizer=optimizer,
            lr=lr,
            options=options,
            epochs=size.epochs,
            decay=False,
            points=size.points,
            batch_size=_BATCH_SIZE,
            seed=settings.seed,
            problem={"model": model, "reviews": size.reviews, "tokens": size.tokens},
        )

    match experiment:
        case "comparison":
            rows = {name: [each] for name, each in _challengers(model, run).items()}
            for name, rate in [*_PEERS.items(), ("Adam", scale.adam_rate)]:
                rows[f"{name}, rate {rate:g}"] = [run(name.lower(), rate)]
            aided = replace(run("adam"), decay=True, clip=1.0)
            return rows | {"Adam, tuned": [replace(aided, lr=rate) for rate in rates_around(3e-3)]}
        case "handover":
            adam = Stage(
                optimizer="adam",
                lr=scale.adam_rate,
                epochs=sizes[0].epochs,
                decay=scale.hurried,
                clip=1.0 if scale.hurried else None,
                points=sizes[0].points,
            )
            later = _challengers(model, run)
            # This tells whether a collapse comes from a few exploding gradients.
            later[f"{PLAIN_SGD}, clipped"] = replace(later[PLAIN_SGD], clip=1.0)
            return {name: [replace(each, before=(adam,))] for name, each in later.items()}
        case "rates":
            return {name: [run(name.lower(), rate) for rate in _RATES] for name in _PEERS}
        case "grid":
            return {
                f"Classic, {test}, rate {lr:g}, τ {tau:g}": [
                    run("classic", lr, tau=tau, descent_test=test)
                ]
                for test, lr, tau in product(_TESTS, *_GRIDS[model])
            }
        case "lengths":
            return {f"Adam, {x.tokens} tokens": [run("adam", scale.adam_rate, x)] for x in sizes}


def _challengers(model: Model, run: Callable[..., Run]) -> dict[str, Run]:
    """The study's optimizer at its best settings, what it may have amounted to, and today's."""
    rate, tau = _BEST[model]
    return {
        THESIS: run("classic", rate, tau=tau, descent_test="thesis"),
        REFERENCE: run("classic", rate, tau=tau, descent_test="reference"),
        PLAIN_SGD: run("sgd", rate, momentum=0),
        "NewtonCG": run("newton-cg"),
        "NewtonCG, decay": replace(run("newton-cg"), decay=True),
    }
