"""From texts to token ids."""

from collections.abc import Sequence

import numpy as np
from tokenizers import Tokenizer, models, normalizers, pre_tokenizers, trainers

_CHUNK = 512  # Texts tokenised at once: an `Encoding` is far larger than its ids.
_VOCABULARY = 16_000
# A tokenizer reads all of a text before it truncates, at over 100 bytes of memory a character.
_CHARACTERS_A_TOKEN = 100
_CHARACTERS_TO_LEARN_FROM = 20_000


def encode(tokenizer: Tokenizer, texts: Sequence[str], max_length: int) -> list[np.ndarray]:
    """Return each text's first `max_length` ids. A text without tokens gets the single id 0."""
    tokenizer.no_padding()
    tokenizer.enable_truncation(max_length)
    return [
        np.array(encoding.ids or [0], dtype=np.int64)
        for start in range(0, len(texts), _CHUNK)
        for encoding in tokenizer.encode_batch_fast(
            [text[: _CHARACTERS_A_TOKEN * max_length] for text in texts[start : start + _CHUNK]],
            add_special_tokens=False,
        )
    ]


def unknown_share(tokenizer: Tokenizer, rows: Sequence[np.ndarray]) -> float:
    """Return the share of these ids that stand for something outside the vocabulary."""
    unknown = tokenizer.token_to_id(getattr(tokenizer.model, "unk_token", None) or "<unk>")
    return float(np.mean(np.concatenate(rows) == unknown))


def train_tokenizer(texts: Sequence[str]) -> Tokenizer:
    """Learn lower-cased subwords in any script. The same texts always give the same result.

    That rules out WordPiece, a prefix on word pieces and a limit on the alphabet: with each of
    them the trainer breaks ties in the order of a hash table, which differs between processes.
    """
    tokenizer = Tokenizer(models.BPE(unk_token="[UNK]"))
    tokenizer.normalizer = normalizers.Sequence(
        [normalizers.NFKC(), normalizers.BertNormalizer(strip_accents=False)]
    )
    tokenizer.pre_tokenizer = pre_tokenizers.BertPreTokenizer()
    trainer = trainers.BpeTrainer(
        vocab_size=_VOCABULARY,
        min_frequency=2,
        special_tokens=["[PAD]", "[UNK]"],
        show_progress=False,
    )
    tokenizer.train_from_iterator((text[:_CHARACTERS_TO_LEARN_FROM] for text in texts), trainer)
    return tokenizer
