"""Reading and splitting data once, to train many networks on it."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from newtoncg.data.options import ReadOptions
from newtoncg.training.classify import pose_problem, read_training_examples
from newtoncg.training.corpus import read_corpus
from newtoncg.training.loop import Task
from newtoncg.training.minibatch import epoch_count
from newtoncg.training.neural import prepare_task
from newtoncg.training.settings import TrainSettings
from newtoncg.training.translate_task import TranslateTask


@dataclass(frozen=True)
class Tasks:
    """A maker of tasks that all share one split.

    `settings` have the shape of the model in `init_from`, if there is one. `identity` names the
    settings and the data, as a checkpoint's does.
    """

    settings: TrainSettings
    identity: dict[str, Any]
    train_rows: int
    validation_rows: int
    build: Callable[[TrainSettings], Task]

    @property
    def epochs(self) -> int:
        return epoch_count(self.settings, self.train_rows)

    def make(self, **changes: Any) -> Task:
        """Return a task with new weights, under changed settings such as `seed` or `batch_size`."""
        return self.build(replace(self.settings, **changes))


def read_tasks(
    source: str, settings: TrainSettings, options: ReadOptions, target: Path | None = None
) -> Tasks:
    """Prepare the data as `train` does, for a neural model of either task."""
    settings.check_target(target)
    if settings.task == "translate":
        corpus = read_corpus(source, settings, options, target)
        sizes = len(corpus.train), len(corpus.validation)
        return Tasks(corpus.settings, corpus.identity, *sizes, partial(TranslateTask, corpus))
    examples = read_training_examples(source, settings, options)
    problem, settings, start, identity = pose_problem(examples, settings, options)
    sizes = len(problem.train.texts), len(problem.validation.texts)
    return Tasks(settings, identity, *sizes, partial(prepare_task, problem, start=start))
