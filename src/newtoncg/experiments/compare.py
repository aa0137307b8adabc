"""Optimizers side by side on a user's data, from the flags to the files in the output folder."""

import logging
from collections.abc import Callable, Sequence
from copy import deepcopy
from dataclasses import replace
from functools import lru_cache, partial
from importlib.metadata import version
from pathlib import Path
from typing import Any

import torch

from newtoncg.errors import InputError
from newtoncg.experiments.contenders import Link, checked_rate, read_contender
from newtoncg.experiments.folder import PICTURE, RESULTS, check_place, occupied
from newtoncg.experiments.plan import Plan
from newtoncg.experiments.report.answer import summarize
from newtoncg.experiments.report.curves import write_picture
from newtoncg.experiments.report.entries import Section
from newtoncg.experiments.report.page import write_report
from newtoncg.experiments.results import HARDWARE, SOFTWARE, Experiment
from newtoncg.experiments.stepping import build_guarded
from newtoncg.inference.device import pick_device
from newtoncg.tasks.families.run import Run, prepare
from newtoncg.tasks.options import flag
from newtoncg.tasks.settings import TrainSettings
from newtoncg.tasks.spec import Data
from newtoncg.training.checkpoint import fingerprint
from newtoncg.training.generators import generators_restored
from newtoncg.training.loop import Task, denormals_flushed

logger = logging.getLogger(__name__)

_MAX_SEEDS = 100


@denormals_flushed()  # From the start, so that PyTorch's threads inherit it when they are made.
@generators_restored()
def compare_into(
    folder: Path,
    data: Data,
    settings: TrainSettings,
    optimizers: Sequence[str],
    rates: Sequence[float],
    seeds: int,
    overwrite: bool,
) -> Section:
    """Do the runs that the folder lacks, write the report and return its content."""
    if settings.auto:
        raise InputError("--model auto compares models, not optimizers. Give it to train.")
    if settings.convex:
        raise InputError(
            f"--model {settings.model} is linear and is solved exactly, so there are no optimizers "
            f"to compare. Choose a neural model, such as --model {settings.spec.compared_model}."
        )
    if not 1 <= seeds <= _MAX_SEEDS:
        raise InputError(f"--seeds must be a count from 1 to {_MAX_SEEDS}, not {seeds}.")
    rates = sorted(set(map(checked_rate, rates)))
    check_place(folder, data.source, settings.validation, overwrite)
    contenders = {name: read_contender(name) for name in optimizers}
    links = [link for chain in contenders.values() for link in chain]
    _warn_of_unused(links, rates, settings)
    build = partial(build_guarded, {link.optimizer: link.stepping for link in links})

    tasks = prepare(data, replace(settings, clip=None))
    plan = Plan(
        contenders=contenders,
        rates=rates,
        seeds=[(settings.seed + index) % 2**32 for index in range(seeds)],
        epochs=tasks.epochs,
        batch_size=settings.batch_size,
        clip=settings.clip,
    )
    make_task = _copies(tasks)
    about = _identity(tasks, plan, make_task(settings.seed))

    with occupied(folder, overwrite):
        experiment = Experiment(folder / RESULTS, about, lambda run: make_task(run.seed), build)
        runs = plan.unfinished(experiment.finished)
        # They are timed with the first seed, whose task is at hand.
        experiment.announce([replace(x, seed=settings.seed) for x in runs], plan.may_widen(runs))
        entries = plan.carry_out(experiment.result)
        facts = _facts(data.source, tasks, plan, experiment.about)
        section = Section(data.source, entries, summarize(entries), facts)
        for caveat in section.summary.remarks:
            logger.warning("%s", caveat)
        model, name = tasks.settings.model, Path(data.source).absolute().name
        write_report(folder, f"Optimizers for the {model} model on {name}", [section])
        write_picture(folder / PICTURE, entries, "seconds")
    return section


def _warn_of_unused(links: list[Link], rates: Sequence[float], settings: TrainSettings) -> None:
    if rates and not any(link.searched for link in links):
        logger.warning(
            "--lr has no effect: it sets the rates of first-order optimizers that have none. "
            "Give any other its rate as in --optimizer newton-cg@0.5."
        )
    if settings.clip and not any(link.stepping.first_order for link in links):
        logger.warning("--clip has no effect without a first-order optimizer.")


def _copies(tasks: Run) -> Callable[[int], Task]:
    """Copy one untrained task for all runs of a seed, which spares loading and encoding again."""
    untrained = lru_cache(maxsize=1)(lambda seed: tasks.make(seed=seed))

    def copy(seed: int) -> Task:
        task = deepcopy(untrained(seed))
        task.model.to(pick_device(tasks.settings.device))  # Joins cuDNN's weights again.
        return task

    return copy


def _identity(tasks: Run, plan: Plan, task: Task) -> dict[str, Any]:
    """Name all that must be the same for two runs' losses and seconds to be comparable."""
    identity = tasks.identity | {"--epochs": plan.epochs, "--clip": plan.clip}
    return {
        **{name: value for name, value in identity.items() if name not in ("--optimizer", "--lr")},
        HARDWARE: _hardware(tasks.settings),
        SOFTWARE: f"newtoncg {version('newtoncg')}, PyTorch {torch.__version__}",
        "the content of --embeddings or --init-from": fingerprint(*task.model.parameters()),
    }


def _hardware(settings: TrainSettings) -> str:
    device = pick_device(settings.device)
    if device.type == "cuda":
        return torch.cuda.get_device_name(device)
    threads = torch.get_num_threads()
    return f"{device.type.upper()}, {threads} thread{'s' if threads > 1 else ''}"


def _facts(source: str, tasks: Run, plan: Plan, about: dict[str, Any]) -> dict[str, str]:
    settings = replace(tasks.settings, clip=plan.clip)
    chosen = [name for name in settings.chosen() if name not in ("model", "epochs", "batch_size")]
    flags = [f"{flag(name)} {getattr(settings, name)}" for name in ("model", *chosen)]
    return {
        "Data": f"{source}: {tasks.train_rows:,} rows to train on and "
        f"{tasks.validation_rows:,} to validate on",
        "Flags": " ".join(flags).replace(" True", ""),
        "Length": f"{plan.epochs} epoch{'s' if plan.epochs > 1 else ''} in batches of at most "
        f"{plan.batch_size}",
        "Seeds": f"{', '.join(map(str, plan.seeds))}. A seed gives all optimizers the same "
        "initial weights and batches.",
        "Hardware": about[HARDWARE],
        "Software": about[SOFTWARE],
    }
