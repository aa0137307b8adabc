"""Choosing which weights of a pretrained Hugging Face network learn, for `--tune`."""

import warnings
from collections.abc import Callable
from typing import Any

from newtoncg.errors import missing_extra

_RANK = 8


def add_adapters(network: Any) -> Callable[[], object]:
    """Freeze all but the head, and put LoRA on every linear layer of the rest, in place.

    The result merges the adapters into the weights, which restores the stock architecture.
    """
    try:
        import peft
    except ImportError as error:
        raise missing_extra("pretrained", "--tune lora") from error
    config = peft.LoraConfig(r=_RANK, lora_alpha=2 * _RANK, target_modules="all-linear")
    with warnings.catch_warnings():  # PEFT reports that it has noticed GPT-2's transposed layers.
        warnings.filterwarnings("ignore", "fan_in_fan_out")
        adapted = peft.LoraModel(network.base_model, config, "default")

    def merge() -> None:
        with warnings.catch_warnings():  # And that Flan-T5's head is not tied, as it never was.
            warnings.filterwarnings("ignore", "Input and output embeddings")
            adapted.merge_and_unload()

    return merge
