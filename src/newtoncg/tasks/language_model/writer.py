"""A trained language model as its users meet it: prompts in, their continuations out."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from copy import deepcopy
from dataclasses import asdict, dataclass, field
from functools import cached_property
from hashlib import sha256
from typing import Any, ClassVar, Self

import numpy as np
import torch
from tokenizers import Tokenizer

from newtoncg.data.options import NO_NAMES, ColumnNames
from newtoncg.data.text.documents import Documents
from newtoncg.data.text.token_file import encode_plain, write_tokens
from newtoncg.inference.cuts import cuts_summed, note_cuts
from newtoncg.inference.device import pick_device
from newtoncg.inference.scorers.gpt import GptScorer
from newtoncg.inference.scorers.neural import BatchScorer
from newtoncg.inference.stream import full_batches
from newtoncg.inference.tensors import network_in, parts_of, tokenizer_in
from newtoncg.inference.texts import as_strings
from newtoncg.models.gpt import GPT, Shape
from newtoncg.storage.model_folder import Parts
from newtoncg.tasks.language_model.decoding import draw_tokens, score
from newtoncg.tasks.language_model.options import MAX_TOKENS, SEED, TEMPERATURE
from newtoncg.tasks.spec import Stored

_PROMPTS_A_BATCH = 32
_LONGEST_TOKEN = 64  # characters; so much of a prompt's end fills the window


@dataclass(frozen=True)
class Writer:
    """A `GPT` or a `pretrained.Causal`, and its tokenizer.

    `end` is the id between documents, and `window` the most tokens that are read at once.
    """

    task: ClassVar[str] = "language-model"

    network: Any = field(repr=False)
    tokenizer: Tokenizer = field(repr=False)
    end: int
    window: int
    columns: ColumnNames = NO_NAMES

    @property
    def kind(self) -> str:
        return "gpt" if isinstance(self.network, GPT) else "causal"

    @property
    def shape(self) -> dict[str, Any]:
        if self.kind == "gpt":
            return {"model": "gpt", **asdict(self.network.shape)}
        return {"model": "pretrained", "max_length": self.window}

    def predict(
        self,
        texts: Iterable[str],
        *,
        temperature: float = TEMPERATURE.default,
        max_tokens: int = MAX_TOKENS.default,
        seed: int = SEED.default,
    ) -> list[str]:
        """Return what follows each prompt. An empty one starts a document.

        Temperature 0 is greedy. A prompt that is repeated gets a new sample each time.
        """
        for option, value in (TEMPERATURE, temperature), (MAX_TOKENS, max_tokens), (SEED, seed):
            option.check(value)
        options = {"temperature": temperature, "max_tokens": max_tokens}
        return self.continuations(as_strings(texts), Counter(), seed, **options)

    @cuts_summed()
    def continuations(
        self, prompts: Iterable[str], seen: Counter[bytes], seed: int, **options: Any
    ) -> list[str]:
        """As `predict`, for a part of a stream. `seen` counts its prompts so far."""
        rows, generators, groups = [], [], defaultdict(list)
        for number, prompt in enumerate(prompts):
            text = prompt[-_LONGEST_TOKEN * self.window :].encode(errors="replace")
            key = sha256(text).digest()[:8]
            generators.append(np.random.default_rng([seed, seen[key], *key]))
            seen[key] += 1
            (ids,) = encode_plain(self.tokenizer, [text.decode()])
            rows.append(ids[-self.window :])
            note_cuts(len(ids) > self.window, self.window)
            space = rows[-1][-1] if rows[-1] and text.endswith(b" ") else None
            groups[len(rows[-1]), space].append(number)
        found: dict[int, str] = {}
        for (_, space), numbers in groups.items():
            for batch in full_batches(numbers, _PROMPTS_A_BATCH):
                chosen = [rows[n] for n in batch], [generators[n] for n in batch]
                found |= dict(zip(batch, self._continue(*chosen, space, options), strict=True))
        return [found[number] for number in range(len(rows))]

    def _continue(
        self, rows: list[list[int]], generators: list[Any], space: int | None, options: Any
    ) -> list[str]:
        """A word's token holds the space before it, so a prompt's last space is drawn again."""
        kept = [row if space is None else row[:-1] for row in rows]
        device = next(self.network.parameters()).device
        drawn = draw_tokens(
            self.network,
            torch.tensor([row or [self.end] for row in kept], device=device),
            generators,
            first=None if space is None else self._extensions(space),
            window=self.window,
            end=self.end,
            tokens=self.tokenizer.get_vocab_size(),
            **options,
        )
        wholes = self.tokenizer.decode_batch([a + b for a, b in zip(kept, drawn, strict=True)])
        pairs = zip(wholes, self.tokenizer.decode_batch(rows), strict=True)
        # Bytes that make no character are dropped.
        return [whole[len(prompt) :].replace("\ufffd", "") for whole, prompt in pairs]

    def _extensions(self, token: int) -> torch.Tensor:
        start = self.tokenizer.id_to_token(token) or ""
        return torch.tensor([i for piece, i in self._pieces.items() if piece.startswith(start)])

    @cached_property
    def _pieces(self) -> dict[str, int]:
        return self.tokenizer.get_vocab()

    def score(self, documents: Documents) -> dict[str, Any]:
        tokens = write_tokens(documents.passages(), self.tokenizer, self.end)
        return score(self.network, tokens, self.window)

    def as_scorer(self) -> BatchScorer:
        """Return its network under an untrained output, for another task's `--init-from`."""
        if isinstance(self.network, GPT):
            return GptScorer.on(self.network, self.tokenizer, self.end)
        from newtoncg.inference.scorers.encoder import Encoder
        from newtoncg.inference.scorers.tuned import TunedScorer, role

        tokenizer = deepcopy(self.tokenizer)
        tokenizer.enable_truncation(self.window)
        roles = role("eos_token", tokenizer, self.end)
        body = self.network.inner.base_model
        return TunedScorer.on(Encoder(body, tokenizer, name="The language model", roles=roles), 1)

    def to_stored(self) -> tuple[dict[str, Any], Parts]:
        if isinstance(self.network, GPT):
            config, weights = asdict(self.network.shape), self.network.state_dict()
        else:
            config, weights = self.network.taken_apart()
        config |= {"max_length": self.window, "end": self.end}
        return {"kind": self.kind}, parts_of(config, weights, self.tokenizer)

    @classmethod
    def from_stored(cls, stored: Stored, device: str) -> Self:
        manifest, parts, columns = stored
        config, tokenizer = dict(parts.config), tokenizer_in(parts)
        end, tokens, network = config.pop("end"), tokenizer.get_vocab_size(), torch.nn.Module()
        if manifest["kind"] == "gpt":
            network = network_in(parts, lambda: GPT(Shape(**config), tokens), device)
        else:
            from newtoncg.tasks.language_model.pretrained import Causal  # It needs an extra.

            network = Causal.from_parts(parts).to(pick_device(device))
        return cls(network.eval(), tokenizer, end, config["max_length"], columns)
