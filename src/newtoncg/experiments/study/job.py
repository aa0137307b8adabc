"""Running the study, from the flags to the files in the output folder."""

import logging
from functools import partial
from pathlib import Path

from newtoncg.data.options import ReadOptions
from newtoncg.experiments.folder import RESULTS, check_place, occupied
from newtoncg.experiments.records import Run
from newtoncg.experiments.report.entries import Section
from newtoncg.experiments.report.page import write_report
from newtoncg.experiments.results import Experiment
from newtoncg.experiments.study.inputs import Reviews
from newtoncg.experiments.study.models import StudyTask
from newtoncg.experiments.study.plan import Part, plan
from newtoncg.experiments.study.settings import StudySettings
from newtoncg.experiments.study.summary import INTRODUCTION, section, title
from newtoncg.tasks.settings import TrainSettings
from newtoncg.training.generators import generators_restored
from newtoncg.training.loop import denormals_flushed

logger = logging.getLogger(__name__)

_SMOKE = "The scale smoke only shows that everything runs: its figures are close to chance."


@denormals_flushed()  # From the start, so that PyTorch's threads inherit it when they are made.
@generators_restored()
def study_into(
    folder: Path, settings: StudySettings, options: ReadOptions, *, overwrite: bool
) -> dict[Part, Section]:
    """Do the chosen experiments' missing runs, and report every experiment that is complete."""
    check_place(folder, settings.data, TrainSettings().validation, overwrite)
    reviews = Reviews(settings, options)
    parts = plan(settings)
    chosen = [p for p in parts if not settings.experiment or p.experiment in settings.experiment]

    with occupied(folder, overwrite):
        experiment = Experiment(folder / RESULTS, reviews.identity, partial(StudyTask, reviews))
        experiment.announce(_unfinished(chosen, experiment))
        for part in chosen:
            if _unfinished([part], experiment):
                logger.info("%s.", title(part))
            for name, runs in part.rows.items():
                for run in runs:
                    experiment.result(run, f"{name}, rate {run.lr:g}" if len(runs) > 1 else name)
        complete = [part for part in parts if not _unfinished([part], experiment)]
        sections = {part: section(part, experiment.result, reviews.facts) for part in complete}
        heading, introduction = f"The 2021 study at scale {settings.scale}", INTRODUCTION
        if settings.scale == "smoke":
            logger.warning("%s", _SMOKE)
            introduction += f" {_SMOKE}"
        logger.info("Drawing the report.")
        write_report(folder, heading, list(sections.values()), introduction)
    return sections


def _unfinished(parts: list[Part], experiment: Experiment) -> list[Run]:
    """List each run once, even if two experiments share it."""
    runs = [run for part in parts for run in part.runs if not experiment.finished(run)]
    return [run for index, run in enumerate(runs) if run not in runs[:index]]
