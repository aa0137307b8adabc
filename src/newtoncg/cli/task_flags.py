"""The flags whose choices, defaults or very existence come from the registry of tasks."""

import inspect
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import make_dataclass
from functools import wraps
from typing import Annotated, Any, Literal

from cyclopts import Group, Parameter

from newtoncg.tasks import registry
from newtoncg.tasks.options import Option
from newtoncg.tasks.settings import USUAL, TrainSettings, task_defaults
from newtoncg.tasks.spec import Data, TaskSpec

Command = Callable[..., None]
_GROUPS = {
    Group(title, sort_key=place): names
    for place, (title, names) in enumerate(
        {
            "Task and model": "task model time embeddings embeddings_encoding tune init_from "
            "device",
            "Rows": "validation validation_target validation_labels limit class_weight seed",
            "Training a network": "optimizer epochs batch_size lr clip dropout label_smoothing "
            "train_embeddings",
            "Shape of a network": "max_length width layers vocabulary activation positions pooling "
            "attention",
        }.items()
    )
}


def with_task(command: Command) -> Command:
    """Give the parameter `task` its choices."""
    return _with_flags(command, {"task": (_task_flag(), None)})


def with_settings(command: Command, *, compared: bool = False) -> Command:
    """Spread the parameter `settings` into flags. What depends on the task is None unless given.

    `compared` offers only neural models, and leaves `--optimizer` and `--lr` to the command.
    """
    types = TrainSettings.__annotations__ | {"task": _task_flag(), "model": _model_flag(compared)}
    by_task = {"task", "model", *USUAL}
    for name in USUAL:
        defaults = {task_defaults(task)[name] for task in registry.names()}
        shown = f"{task_defaults(registry.DEFAULT)[name]}{', by task' * (len(defaults) > 1)}"
        types[name] = Annotated[types[name], Parameter(show_default=shown)]
    groups = {name: group for group, names in _GROUPS.items() for name in names.split()}
    fields = []
    for name, type_ in types.items():
        default = None if name in by_task else getattr(TrainSettings, name)
        fields.append((name, Annotated[type_, Parameter(group=groups[name])], default))
    flags = make_dataclass(
        "Flags",
        fields,
        bases=(TrainSettings,),
        # They are checked once the task is known. Cyclopts spreads no class of the module `types`.
        namespace={"__post_init__": lambda _: None, "__module__": __name__},
        frozen=True,
        kw_only=True,
    )
    parse = "^(?!(optimizer|lr|time)$)" if compared else None
    spread = Parameter(name="*", negative=(), parse=parse)
    return _with_flags(command, {"settings": (Annotated[flags, spread], flags())})


def settings_for(flags: TrainSettings, data: Data, *, compared: bool = False) -> TrainSettings:
    """Choose the task, then fill in its defaults and check the flags of `with_settings`."""
    values: dict[str, Any] = vars(flags) | {"task": registry.choose(flags.task, data)}
    if compared and not (flags.model or flags.init_from):
        values["model"] = registry.find(values["task"]).compared_model
    return TrainSettings(**values)


def with_options(command: Command, options_of: Callable[[TaskSpec], Sequence[Option]]) -> Command:
    """Add every task's own flags. Those that are given reach its `**given`."""
    owners: dict[str, dict[str, Option]] = {}
    for task in registry.names():
        for option in options_of(registry.find(task)):
            owners.setdefault(option.name, {})[task] = option
    flags = {}
    for name, options in owners.items():
        first, *_ = options.values()
        text = " ".join(dict.fromkeys(option.help for option in options.values()))
        default = _showing({task: option.default for task, option in options.items()})
        flags[name] = Annotated[first.type | None, Parameter(help=text, negative=()), default], None
    return _with_flags(command, flags)


def _task_flag() -> Any:
    return Annotated[_one_of(registry.names()), Parameter(show_default=False)]


def _model_flag(compared: bool) -> Any:
    specs = {task: registry.find(task) for task in registry.names()}
    models = [pair for spec in specs.values() for pair in spec.models.items()]
    offered = dict.fromkeys(name for name, model in models if not (compared and model.convex))
    usual = "a network" if compared else "ngram, or the task's own"
    described = Parameter(help=f"{', '.join(offered)}. By default {usual}.", show_choices=False)
    return Annotated[_one_of(name for name, _ in models), described]


def _one_of(names: Iterable[str]) -> Any:
    return Literal[tuple(names)] | None


def _showing(defaults: Mapping[str, Any]) -> Parameter:
    """Show the first task's default, then those of the tasks that differ from it."""
    first, *_ = defaults.values()
    if set(defaults.values()) == {None}:
        return Parameter(show_default=False)
    others = [f"to {task}, {value}" for task, value in defaults.items() if value != first]
    return Parameter(show_default="; ".join([str(first), *others]))


def _with_flags(command: Command, flags: Mapping[str, tuple[Any, Any]]) -> Command:
    """Return the command with a parameter of each of these types and defaults."""
    signature = inspect.signature(command)
    parameters = {p.name: p for p in signature.parameters.values() if p.kind != p.VAR_KEYWORD}
    for name, (annotation, default) in flags.items():
        kind = inspect.Parameter.KEYWORD_ONLY
        parameters[name] = inspect.Parameter(name, kind, default=default, annotation=annotation)

    @wraps(command)
    def flagged(*arguments: Any, **keywords: Any) -> None:
        defaults = {name: default for name, (_, default) in flags.items() if default is not None}
        command(*arguments, **defaults | keywords)

    flagged.__signature__ = signature.replace(parameters=list(parameters.values()))  # type: ignore[attr-defined]
    flagged.__annotations__ = {name: p.annotation for name, p in parameters.items()}
    return flagged
