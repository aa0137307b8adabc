"""The one list of tasks. Looking a task up loads its description, and no PyTorch."""

from pkgutil import resolve_name

from newtoncg.errors import InputError
from newtoncg.tasks.spec import Data, TaskSpec

DEFAULT = "classify"

# In the order in which they are asked to claim a file.
_TASKS: dict[str, str] = {
    "classify": "newtoncg.tasks.classify:SPEC",
    "translate": "newtoncg.tasks.translate:SPEC",
    "respond": "newtoncg.tasks.respond:SPEC",
    "embed": "newtoncg.tasks.embed:SPEC",
    "tag": "newtoncg.tasks.tag:SPEC",
    "multilabel": "newtoncg.tasks.multilabel:SPEC",
    "regress": "newtoncg.tasks.regress:SPEC",
    "language-model": "newtoncg.tasks.language_model:SPEC",
}


def names() -> list[str]:
    return list(_TASKS)


def find(name: str) -> TaskSpec:
    if name not in _TASKS:
        raise InputError(f"--task must be one of {', '.join(_TASKS)}, not {name}.")
    return resolve_name(_TASKS[name])


def choose(name: str | None, data: Data) -> str:
    """Return the task that `--task` names, or else the first to claim the data, or the default."""
    askable = (each for each in _TASKS if find(each).takes_labels or not data.options.labels)
    name = name or next((each for each in askable if find(each).claims(data)), DEFAULT)
    if data.target and not find(name).takes_target:
        takers = " or ".join(each for each in _TASKS if find(each).takes_target)
        raise InputError(
            f"--target names a file of translations, so it needs --task {takers}. A file of labels "
            "goes after --labels."
        )
    if data.more and not find(name).takes_several:
        raise InputError(f"--task {name} reads one file. Join {data.source} and {data.more[0]}.")
    find(name).check_options(data.options)
    return name
