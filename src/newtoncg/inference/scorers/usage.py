"""How an encoder's makers say to use it, in the files that sentence-transformers writes."""

from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import torch
import torch.nn.functional as F
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor, nn

from newtoncg.data.vectors.hub import ModelFiles
from newtoncg.models.pooling import max_pool, mean_pool

POOLINGS = "cls", "max", "mean", "mean_sqrt_len", "weightedmean", "lasttoken"
_ACTIVATIONS = {
    each.__name__: each() for each in (nn.Identity, nn.Tanh, nn.ReLU, nn.GELU, nn.Sigmoid)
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
        if not self.pooling or not {*POOLINGS} >= {*self.pooling}:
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


def pool(mode: str, states: Tensor, mask: Tensor, start: int) -> Tensor:
    """Sum up (batch, time, width) by one of `POOLINGS`, from `start` or the last token on."""
    places = mask.long().cumsum(1)
    kept = (mask > 0) & ((places > start) | (places == places[:, -1:]))
    if mode == "max":
        return max_pool(states, kept)
    ranks, count = kept.float().cumsum(1) * kept, kept.float().sum(1, keepdim=True)
    shares = {"cls": ranks == 1, "weightedmean": ranks, "lasttoken": ranks == count}.get(mode, kept)
    return mean_pool(states, shares.float()) * (count.sqrt() if mode == "mean_sqrt_len" else 1)


class Dense(NamedTuple):
    """A layer that follows the pooling. `activation` names a class in `torch.nn`."""

    activation: str
    weight: Tensor
    bias: Tensor

    def __call__(self, vectors: Tensor) -> Tensor:
        return _ACTIVATIONS[self.activation](F.linear(vectors, self.weight, self.bias))


def read_dense(files: ModelFiles, width: int) -> list[Dense]:
    """Return the layers for pooled vectors of this width. Refuse any module that is not applied."""
    layers = []
    modules = files.read_json("modules.json") or []
    for place, module in enumerate(modules, 1):
        kind, path = module["type"].rpartition(".")[2], module.get("path")
        if kind in ("Transformer", "Pooling") or (kind, place) == ("Normalize", len(modules)):
            continue
        try:
            config = files.read_json(f"{path}/config.json")
            activation = config.get("activation_function", "Tanh").rpartition(".")[2]
            if kind != "Dense" or activation not in _ACTIVATIONS or config.get("use_residual"):
                raise ValueError("newtoncg does not have it")
            if not (file := files.find(f"{path}/model.safetensors")):
                raise ValueError("it has no model.safetensors, and pickles are not read")
            weights = {name: each.float() for name, each in load_file(file).items()}
            weight = weights["linear.weight"]
            layers.append(Dense(activation, weight, weights.get("linear.bias", weight[:, 0] * 0)))
            width = len(layers[-1](torch.zeros(width)))
        except (AttributeError, LookupError, RuntimeError, SafetensorError, ValueError) as error:
            raise files.refusal(
                f"its {kind} module {path} cannot be applied ({error}). Choose another model. To "
                "learn labels or numbers, --tune lora and --tune all train a head in its place."
            ) from error
    return layers


def _modes(pooling: dict[str, Any]) -> tuple[str, ...]:
    """Older files have a switch for each mode, and newer ones name the modes."""
    on = [name for name, value in pooling.items() if name.startswith("pooling_mode_") and value]
    on.sort(key=lambda name: ["cls" not in name, "max" not in name])  # As they are joined.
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
