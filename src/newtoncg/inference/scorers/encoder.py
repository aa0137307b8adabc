"""A frozen Hugging Face encoder that turns each text into one vector."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Self

import torch
import torch.nn.functional as F
from tokenizers import Tokenizer

from newtoncg.data.vectors.hub import ModelFiles
from newtoncg.errors import InputError
from newtoncg.inference.hugging_face import config_of, load_pretrained, positions, rebuild_network
from newtoncg.inference.scorers.usage import POOLINGS, Usage

_BATCH_TOKENS = 2048


@dataclass(frozen=True)
class Encoder:
    """The tokenizer cuts long texts short and never pads.

    `name` is for messages. `roles` names special tokens, as in `{"sep_token": "[SEP]"}`.
    """

    network: Any  # A transformers.PreTrainedModel.
    tokenizer: Tokenizer
    usage: Usage = field(default_factory=Usage)
    name: str = "The encoder"
    roles: dict[str, str] = field(default_factory=dict)

    @classmethod
    def fetch(cls, source: str, max_length: int, device: torch.device) -> Self:
        """Load a model from a folder or the Hub, to be used as its makers say."""
        files = ModelFiles(source)
        network, wrapper, most = load_pretrained(files)
        if network.config.is_encoder_decoder:
            raise files.refusal("it has a decoder, and --model pretrained needs an encoder alone.")
        usage, advised = Usage.read(files)
        tokenizer, length = wrapper.backend_tokenizer, min(max_length, most, advised or most)
        tokenizer.no_padding()
        tokenizer.no_truncation()
        if length <= (added := len(tokenizer.encode(usage.prepare("")))):
            raise InputError(f"--max-length must be over {added}, the tokens that {source} adds.")
        tokenizer.enable_truncation(length)
        roles = {k: v for k, v in wrapper.special_tokens_map.items() if isinstance(v, str)}
        return cls(network.to(device), tokenizer, usage, source, roles)

    @classmethod
    def rebuild(
        cls,
        config: dict[str, Any],
        weights: dict[str, torch.Tensor],
        tokenizer: Tokenizer,
        device: torch.device,
        usage: Usage | None = None,
    ) -> Self:
        """Build the encoder from what `config`, its state dict and its tokenizer hold."""
        network = rebuild_network(config, weights)
        if tokenizer.truncation and tokenizer.truncation["max_length"] > positions(network):
            tokenizer.enable_truncation(int(positions(network)))
        return cls(network.to(device), tokenizer, usage or Usage())

    def config(self) -> dict[str, Any]:
        return config_of(self.network)

    def tokenize(self, texts: Sequence[str]) -> list[list[int]]:
        """Return the ids that the network reads of each text, with the prompt's."""
        encodings = self.tokenizer.encode_batch([self.usage.prepare(text) for text in texts])
        return [encoding.ids for encoding in encodings]

    @torch.no_grad()
    def encode(self, texts: Sequence[str]) -> torch.Tensor:
        """Return each text's mean state in the middle layer, beside the last layer's pooled one.

        Each has length 1, unless the text has no token. The result is on the CPU.
        A batch holds texts of one length, so no work goes into padding.
        """
        tokens = self.tokenize(texts)
        by_length = defaultdict(list)
        for row, ids in enumerate(tokens):
            if ids:
                by_length[len(ids)].append(row)
        parts = 1 + len(self.usage.pooling)
        vectors = torch.zeros(len(texts), parts, self.network.config.hidden_size)
        for length, rows in by_length.items():
            for batch in torch.tensor(rows).split(max(1, _BATCH_TOKENS // length)):
                vectors[batch] = self._pooled([tokens[row] for row in batch]).cpu()
        return F.normalize(vectors, dim=2).flatten(1)

    def _pooled(self, tokens: list[list[int]]) -> torch.Tensor:
        ids = torch.tensor(tokens, device=self.network.device)
        states = self.network(
            input_ids=ids, attention_mask=torch.ones_like(ids), output_hidden_states=True
        ).hidden_states  # (layers + 1) of (batch, time, width)
        start = min(self._unpooled(), ids.shape[1] - 1)
        pooled = [states[(len(states) - 1) // 2][:, start:].mean(dim=1)]
        for mode in self.usage.pooling:
            pooled.append(POOLINGS[mode](states[-1] if mode == "cls" else states[-1][:, start:]))
        return torch.stack(pooled, dim=1)

    def _unpooled(self) -> int:
        """Count the tokens up to the end of a prompt that is left out of the pooling."""
        if self.usage.include_prompt or not self.usage.prompt:
            return 0
        special = self.tokenizer.encode(self.usage.prepare("").rstrip()).special_tokens_mask
        return max((place + 1 for place, mark in enumerate(special) if not mark), default=0)
