"""Between a network's tensors and the arrays that are stored. On a CPU, nothing is copied."""

from collections.abc import Callable, Mapping
from typing import Any, TypeVar

import numpy as np
import torch
from tokenizers import Tokenizer

from newtoncg.inference.device import pick_device
from newtoncg.storage.model_folder import Parts

NetworkT = TypeVar("NetworkT", bound=torch.nn.Module)

_TOKENIZER = "tokenizer.json"


def as_tensors(arrays: Mapping[str, np.ndarray]) -> dict[str, torch.Tensor]:
    return {name: torch.from_numpy(array) for name, array in arrays.items()}


def parts_of(
    config: dict[str, Any], weights: Mapping[str, torch.Tensor], tokenizer: Tokenizer
) -> Parts:
    arrays = {name: weight.numpy(force=True) for name, weight in weights.items()}
    return Parts(config, arrays, {_TOKENIZER: tokenizer.to_str().encode()})


def tokenizer_in(parts: Parts) -> Tokenizer:
    """Return the tokenizer, having checked any id that the configuration gives as `end`."""
    tokenizer, end = Tokenizer.from_buffer(parts.files[_TOKENIZER]), parts.config.get("end", 0)
    if type(end) is not int or not 0 <= end < tokenizer.get_vocab_size():
        raise ValueError("end must be the id of a token")
    return tokenizer


def network_in(parts: Parts, build: Callable[[], NetworkT], device: str) -> NetworkT:
    """Give the stored weights to the network that `build` makes."""
    with torch.device("meta"):  # Draws no initial weights from the caller's generator.
        network = build()
    network.load_state_dict(as_tensors(parts.arrays), assign=True)
    return network.to(pick_device(device))
