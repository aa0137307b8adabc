"""The tokens of a long text, written to a temporary file and mapped from there."""

import tempfile
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from hashlib import sha256
from itertools import islice
from typing import Any, Self

import numpy as np
from tokenizers import Tokenizer

from newtoncg.data.text.documents import Passage
from newtoncg.errors import naming

_BATCH = 256  # passages


@dataclass(frozen=True)
class TokenFile:
    """`ids` has the end token before each document. `size` counts the text's bytes."""

    ids: np.ndarray
    counts: np.ndarray
    size: int
    checksum: str

    @property
    def tokens(self) -> int:
        """How many are predicted: all but the first."""
        return len(self.ids) - 1

    def windows(self, starts: np.ndarray, length: int) -> np.ndarray:
        """Return the ids from each start on, as (starts, length). The first follows the last."""
        return self.ids[(starts[:, None] + np.arange(length)) % len(self.ids)].astype(np.int64)

    def __deepcopy__(self, _: Any) -> Self:
        """It never changes, and a copy would be in memory."""
        return self


def temporary_place() -> str:
    return f"a temporary file in {tempfile.gettempdir()} (set TMPDIR to choose another folder)"


def write_tokens(passages: Iterable[Passage], tokenizer: Tokenizer, end: int) -> TokenFile:
    kinds = max(tokenizer.get_vocab().values()) + 1
    dtype, counts = np.min_scalar_type(kinds), np.zeros(kinds, np.int64)
    passages, size, checksum = iter(passages), 0, sha256()
    with naming(temporary_place()), tempfile.TemporaryFile() as file:
        while batch := list(islice(passages, _BATCH)):
            ids: list[int] = []
            rows = encode_plain(tokenizer, [passage.text for passage in batch])
            for passage, row in zip(batch, rows, strict=True):
                ids += [end, *row] if passage.opens or not size else row
                size += len(passage.text.encode())
            block = np.array(ids, dtype)
            counts += np.bincount(block, minlength=kinds)
            checksum.update(block.data)
            file.write(block.data)
        file.flush()
        return TokenFile(np.memmap(file, dtype, "r"), counts, size, checksum.hexdigest())


def encode_plain(tokenizer: Tokenizer, texts: Sequence[str]) -> list[list[int]]:
    """Return the ids of the texts alone: a text that spells the end token does not end there."""
    tokenizer.encode_special_tokens = True
    return [row.ids for row in tokenizer.encode_batch_fast(texts, add_special_tokens=False)]
