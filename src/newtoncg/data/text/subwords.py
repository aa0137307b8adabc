"""A vocabulary for a model that writes, in any languages, from which every text can be rebuilt."""

from collections.abc import Sequence

import numpy as np
from tokenizers import Regex, Tokenizer, decoders, models, normalizers, pre_tokenizers, trainers

from newtoncg.data.text import tokens

END = 0
"""The id that closes every sentence. It also stands before a target's first token."""

# A word keeps its combining marks, as Indic scripts need, and the space before it.
_PIECE = Regex(r" ?[\p{L}\p{M}]+| ?\p{N}+| ?[^\s\p{L}\p{M}\p{N}]+")
_CHARACTERS_TO_LEARN_FROM = 2_000


def train_subwords(texts: Sequence[str], size: int, uses: int = 2) -> Tokenizer:
    """Learn up to `size` cased subwords, each with this many uses. Bytes cover all the rest."""
    tokenizer = Tokenizer(models.BPE())
    tokenizer.normalizer = normalizers.Prepend(" ")  # So that a first word is like any other.
    tokenizer.pre_tokenizer = pre_tokenizers.Sequence(
        [
            pre_tokenizers.Split(_PIECE, "isolated"),
            pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False),
        ]
    )
    tokenizer.decoder = decoders.ByteLevel()
    trainer = trainers.BpeTrainer(
        vocab_size=size,
        min_frequency=uses,
        special_tokens=["[END]"],
        initial_alphabet=pre_tokenizers.ByteLevel.alphabet(),
        show_progress=False,
    )
    tokenizer.train_from_iterator((text[:_CHARACTERS_TO_LEARN_FROM] for text in texts), trainer)
    return tokenizer


def encode(tokenizer: Tokenizer, texts: Sequence[str], max_length: int) -> list[np.ndarray]:
    """Return the ids of each text's first `max_length` subwords, and then `END`."""
    tokenizer.encode_special_tokens = True  # A text that says "[END]" does not end there.
    return [np.append(ids, END) for ids in tokens.encode(tokenizer, texts, max_length)]


def decode(tokenizer: Tokenizer, rows: Sequence[list[int]]) -> list[str]:
    """Return plain texts, without any bytes that a model wrote and that make no character."""
    return [text.replace("\ufffd", "").strip() for text in tokenizer.decode_batch(rows)]
