"""Sentence vectors, as sentence-transformers makes them from the same files."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import torch

from newtoncg.data.text.batches import pad
from newtoncg.data.vectors.hub import ModelFiles
from newtoncg.inference.readers import prompted
from newtoncg.inference.scorers.encoder import Encoder
from newtoncg.inference.scorers.usage import pool


@dataclass(frozen=True)
class SentenceEncoder:
    """It has `prompts` for the roles query, document and default, and keeps `width` numbers."""

    encoder: Encoder
    prompts: dict[str, str]
    width: int | None = None

    @classmethod
    def fetch(cls, source: str, max_length: int, device: torch.device) -> Self:
        encoder, files = Encoder.fetch(source, max_length, device), ModelFiles(source)
        stated = files.read_json("config_sentence_transformers.json")
        named = stated.get("prompts") or {}
        default = named.get(stated.get("default_prompt_name")) or ""
        own = [named[name] for name in ("document", "passage", "corpus") if name in named]
        prompts = {"default": default, "query": named.get("query", default) or ""}
        prompts["document"] = next(filter(None, own), "") if own else default
        if max(len(encoder.tokenizer.encode(each)) for each in prompts.values()) >= max_length:
            raise files.refusal("its prompt leaves no room for a text. Raise --max-length.")
        return cls(encoder, prompts, stated.get("truncate_dim"))

    def tokens(self, texts: Sequence[str], role: str, whole: bool) -> list[list[np.ndarray]]:
        """Return the ids in each text's windows. Unless it is read `whole`, it has only one."""
        tokenizer, lower_case = self.encoder.tokenizer, self.encoder.usage.lower_case
        divided = prompted(tokenizer, texts, whole, self.prompts[role], lower_case)
        return [rows or [np.zeros(1, int)] for rows in divided]

    def pooled(self, rows: Sequence[np.ndarray], role: str) -> torch.Tensor:
        """Map rows of ids to unit vectors on the CPU. Rows of similar length share a batch."""
        network, usage, start = self.encoder.network, self.encoder.usage, 0
        if self.prompts[role] and not usage.include_prompt:
            special = self.encoder.tokenizer.encode(self.prompts[role]).special_tokens_mask
            start = len(special) - sum(special[-1:])
        order, parts = sorted(range(len(rows)), key=lambda n: -len(rows[n])), list[torch.Tensor]()
        while (done := sum(map(len, parts))) < len(rows):
            longest = len(rows[order[done]])
            fitting = (rows[n] for n in order[done : done + 1 + 2048 // longest])
            ids, mask = pad([row for row in fitting if len(row) >= 0.75 * longest], network.device)
            states = network(input_ids=ids, attention_mask=mask.long()).last_hidden_state
            parts.append(torch.cat([pool(mode, states, mask, start) for mode in usage.pooling], 1))
        result = torch.cat(parts).cpu()[np.argsort(order)]
        for layer in self.encoder.dense:
            result = layer(result)
        return torch.nn.functional.normalize(result[:, : self.width])

    @torch.no_grad()
    def encode(self, texts: Sequence[str], role: str, whole: bool) -> tuple[np.ndarray, np.ndarray]:
        """Return a vector for each window, and how many windows each text has."""
        self.encoder.network.eval()
        divided = self.tokens(texts, role, whole)
        vectors = self.pooled([row for rows in divided for row in rows], role)
        return vectors.numpy(), np.array(list(map(len, divided)))
