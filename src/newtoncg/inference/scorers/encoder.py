"""A frozen Hugging Face encoder that turns each text into one vector."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, field
from functools import reduce
from typing import Any, Self

import numpy as np
import torch
import torch.nn.functional as F
from tokenizers import Tokenizer

from newtoncg.data.vectors.hub import ModelFiles
from newtoncg.errors import InputError
from newtoncg.inference.device import pick_device
from newtoncg.inference.hugging_face import (
    config_of,
    load_pretrained,
    positions,
    rebuild_network,
    special_tokens,
)
from newtoncg.inference.readers import prompted
from newtoncg.inference.scorers.usage import Dense, Usage, pool, read_dense
from newtoncg.inference.stream import full_batches
from newtoncg.inference.tensors import as_tensors, parts_of, tokenizer_in
from newtoncg.storage.model_folder import Parts

_BATCH_TOKENS = 2048
_PREFIX = "encoder."


@dataclass(frozen=True)
class Encoder:
    """The tokenizer's limit is the size of a window, and it never pads.

    `name` is for messages. `roles` names special tokens, as in `{"sep_token": "[SEP]"}`. Unless it
    reads texts `whole`, it is from version 1 of the format, and works as it did then.
    """

    network: Any  # A transformers.PreTrainedModel.
    tokenizer: Tokenizer
    usage: Usage = field(default_factory=Usage)
    name: str = "The encoder"
    roles: dict[str, str] = field(default_factory=dict)
    dense: Sequence[Dense] = ()
    whole: bool = True

    @classmethod
    def fetch(cls, source: str, max_length: int, device: torch.device, pooled: bool = True) -> Self:
        """Load a model from a folder or the Hub. If it is `pooled`, that is as its makers say."""
        files = ModelFiles(source)
        network, wrapper, most = load_pretrained(files)
        if network.config.is_encoder_decoder:
            raise files.refusal("it has a decoder, but an encoder alone is needed.")
        usage, advised = Usage.read(files)
        tokenizer, length = wrapper.backend_tokenizer, min(max_length, most, advised or most)
        if length <= (added := len(tokenizer.encode(usage.prepare("")))):
            raise InputError(f"--max-length must be over {added}, the tokens that {source} adds.")
        tokenizer.enable_truncation(length)
        roles = special_tokens(wrapper)
        dense = read_dense(files, len(usage.pooling) * network.config.hidden_size) if pooled else ()
        return cls(network.to(device), tokenizer, usage, source, roles, dense)

    def to_parts(self, more: dict[str, torch.Tensor]) -> Parts:
        """Take it apart, with `more` weights beside its own."""
        config: dict[str, Any] = {"network": config_of(self.network), "usage": asdict(self.usage)}
        config |= {"windows": self.whole, "dense": [layer.activation for layer in self.dense]}
        weights = more | self.network.state_dict(prefix=_PREFIX)
        for n, (_, weight, bias) in enumerate(self.dense):
            weights |= {f"dense.{n}.weight": weight, f"dense.{n}.bias": bias}
        return parts_of(config, weights, self.tokenizer)

    @classmethod
    def from_parts(cls, parts: Parts, device: str) -> Self:
        config, tensors, tokenizer = parts.config, as_tensors(parts.arrays), tokenizer_in(parts)
        weights = {n.removeprefix(_PREFIX): t for n, t in tensors.items() if n.startswith(_PREFIX)}
        network = rebuild_network(config.get("network") or config["encoder"], weights)
        if tokenizer.truncation and tokenizer.truncation["max_length"] > positions(network):
            tokenizer.enable_truncation(int(positions(network)))
        dense = [
            Dense(activation, tensors[f"dense.{n}.weight"], tensors[f"dense.{n}.bias"])
            for n, activation in enumerate(config.get("dense", ()))
        ]
        usage, whole = Usage(**config.get("usage", {})), config.get("windows", False)
        return cls(network.to(pick_device(device)), tokenizer, usage, dense=dense, whole=whole)

    @torch.no_grad()
    def encode(self, texts: Sequence[str]) -> torch.Tensor:
        """Return each text's mean state in the middle layer, beside the last layer's pooled one.

        Each is the mean over the text's windows, at length 1. The result is on the CPU.
        """
        usage = self.usage
        divided = prompted(self.tokenizer, texts, self.whole, usage.prompt, usage.lower_case)
        counts = torch.tensor(list(map(len, divided)), dtype=torch.long)
        owners, parts = torch.repeat_interleave(counts), 1 + len(usage.pooling)
        vectors = torch.zeros(len(texts), parts, self.network.config.hidden_size)
        for batch, states in self.states([row for each in divided for row in each]):
            pooled = self.pooled(states, torch.ones_like(states[0][..., 0]))
            vectors.index_add_(0, owners[batch], pooled.cpu())
        return self.features(vectors / counts.clamp(min=1)[:, None, None])

    def features(self, pooled: torch.Tensor) -> torch.Tensor:
        if not self.dense:
            return F.normalize(pooled, dim=2).flatten(1)
        last = reduce(lambda x, layer: layer(x), self.dense, pooled[:, 1:].flatten(1))
        return torch.cat([F.normalize(pooled[:, 0]), F.normalize(last)], 1)

    def states(self, rows: Sequence[Any]) -> Iterator[tuple[list[int], list[torch.Tensor]]]:
        """Yield the numbers of some rows of ids, all of one length, and their `layers`."""
        by_length = defaultdict(list)
        for number, ids in enumerate(rows):
            by_length[len(ids)].append(number)
        for length in filter(None, by_length):
            for batch in full_batches(by_length[length], max(1, _BATCH_TOKENS // length)):
                ids = torch.tensor(np.array([rows[n] for n in batch]), device=self.network.device)
                yield batch, self.layers(ids, torch.ones_like(ids))

    def layers(self, ids: torch.Tensor, mask: torch.Tensor) -> list[torch.Tensor]:
        """In some releases of transformers, the last hidden state comes before the final norm."""
        output = self.network(input_ids=ids, attention_mask=mask, output_hidden_states=True)
        *states, last = output.hidden_states
        return [*states, output.last_hidden_state if self.whole else last]

    def pooled(self, layers: list[torch.Tensor], mask: torch.Tensor) -> torch.Tensor:
        start, modes = self._unpooled(), self.usage.pooling
        last = (pool(mode, layers[-1], mask, 0 if mode == "cls" else start) for mode in modes)
        return torch.stack([pool("mean", layers[(len(layers) - 1) // 2], mask, start), *last], 1)

    def _unpooled(self) -> int:
        """Count the tokens up to the end of a prompt that is left out of the pooling."""
        if self.usage.include_prompt or not self.usage.prompt:
            return 0
        special = self.tokenizer.encode(self.usage.prepare("").rstrip()).special_tokens_mask
        return max((place + 1 for place, mark in enumerate(special) if not mark), default=0)
