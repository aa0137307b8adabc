"""How an encoder's makers say to use it, in the files that sentence-transformers writes."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

import torch
from torch import Tensor

from newtoncg.data.vectors.hub import ModelFiles

# Each maps states (batch, time, width) to (batch, width), up to a factor.
POOLINGS: dict[str, Callable[[Tensor], Tensor]] = {
    "cls": lambda states: states[:, 0],
    "max": lambda states: states.amax(dim=1),
    "mean": lambda states: states.mean(dim=1),
    "mean_sqrt_len": lambda states: states.mean(dim=1),
    "weightedmean": lambda states: torch.arange(1, states.shape[1] + 1).to(states) @ states,
    "lasttoken": lambda states: states[:, -1],
}


@dataclass(frozen=True, kw_only=True)
class Usage:
    """The defaults suit an encoder that states nothing, and a model saved without a usage.

    Attributes:
        pooling: Names of `POOLINGS`, whose results stand side by side.
        prompt: What goes before each text.
        include_prompt: Whether the prompt's tokens are pooled too.
        lower_case: Whether texts are put in lower case before the tokenizer sees them.
    """

    pooling: tuple[str, ...] = ("mean",)
    prompt: str = ""
    include_prompt: bool = True
    lower_case: bool = False

    def __post_init__(self) -> None:
        object.__setattr__(self, "pooling", tuple(self.pooling))
        if not self.pooling or not POOLINGS.keys() >= {*self.pooling}:
            raise ValueError(f"the pooling must be among {', '.join(POOLINGS)}")
        for name, kind in ("prompt", str), ("include_prompt", bool), ("lower_case", bool):
            if not isinstance(getattr(self, name), kind):
                raise ValueError(f"{name} must be a {kind.__name__}")

    @classmethod
    def read(cls, files: ModelFiles) -> tuple[Self, int | None]:
        """Return what the model states, and its limit on a text's tokens if it has one."""
        if not (modules := files.read_json("modules.json")):
            return cls(), None
        reading = files.read_json("sentence_bert_config.json")
        prompting = files.read_json("config_sentence_transformers.json")
        try:
            folders = [each["path"] for each in modules if each["type"].endswith(".Pooling")]
            pooling = files.read_json(f"{folders[0]}/config.json") if folders else {}
            limit = reading.get("max_seq_length")
            return cls(
                pooling=_modes(pooling),
                prompt=_prompt(prompting),
                include_prompt=pooling.get("include_prompt", True),
                lower_case=bool(reading.get("do_lower_case")),
            ), int(limit) if limit else None
        except (AttributeError, LookupError, TypeError, ValueError) as error:
            cause = f"its sentence-transformers settings cannot be used ({error})."
            raise files.refusal(cause) from error

    def prepare(self, text: str) -> str:
        """Return what the tokenizer is given for a text."""
        return (self.prompt + text).lower() if self.lower_case else self.prompt + text


def _modes(pooling: dict[str, Any]) -> tuple[str, ...]:
    """Older files have a switch for each mode, and newer ones name the modes."""
    on = [name for name, value in pooling.items() if name.startswith("pooling_mode_") and value]
    modes = pooling.get("pooling_mode") or on or "mean"
    return tuple(
        mode.removeprefix("pooling_mode_").removesuffix("_tokens").removesuffix("_token")
        for mode in ([modes] if isinstance(modes, str) else modes)
    )


def _prompt(prompting: dict[str, Any]) -> str:
    """Take the prompt for classification, or else the default one."""
    prompts = {name.lower(): text for name, text in (prompting.get("prompts") or {}).items()}
    default = (prompting.get("default_prompt_name") or "").lower()
    return prompts.get("classification", prompts.get(default, ""))
