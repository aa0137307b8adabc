"""From a word-vector file to a tokenizer and embeddings that hold only what a model needs."""

import logging
from collections import Counter
from collections.abc import Iterable
from pathlib import Path

import numpy as np
from tokenizers import Regex, Tokenizer, models, normalizers, pre_tokenizers

from newtoncg.data.vectors.formats import Entry, read_vectors
from newtoncg.errors import InputError

log = logging.getLogger(__name__)

FREQUENT_WORDS = 100_000
"""Words kept from the top of the file, for those that `predict` meets and training did not."""

PADDING, UNKNOWN = "[PAD]", "[UNK]"

# A token is a run of letters and digits, or one other character. Chinese has no spaces to split
# on, so each of its characters is a token.
_SPLITTER = pre_tokenizers.Sequence(
    [
        pre_tokenizers.WhitespaceSplit(),
        pre_tokenizers.Split(Regex(r"[\p{L}\p{M}\p{N}&&\P{Han}]+|.\p{M}*"), "isolated"),
    ]
)
_FOLDER = normalizers.Sequence([normalizers.NFC(), normalizers.Lowercase()])


def load_word_embeddings(
    path: Path, texts: Iterable[str], *, encoding: str = "utf-8"
) -> tuple[Tokenizer, np.ndarray]:
    """Return a tokenizer and the float32 vector of each of its ids. Log their coverage of `texts`.

    Id 0 is padding, with a zero vector. Id 1 stands for unknown words, with the mean vector.
    """
    spellings = _count_tokens(texts)
    words: Counter[str] = Counter()
    for spelling, count in spellings.items():
        words[_FOLDER.normalize_str(spelling)] += count

    ids, rows = _select(read_vectors(path, encoding, "--embeddings-encoding"), words, spellings)
    _report_coverage(path, words, ids)
    rows[ids[UNKNOWN]] = rows[2:].mean(axis=0, dtype=np.float64)

    tokenizer = Tokenizer(models.WordLevel(ids, UNKNOWN))
    tokenizer.normalizer, tokenizer.pre_tokenizer = _FOLDER, _SPLITTER
    return tokenizer, rows


def _count_tokens(texts: Iterable[str]) -> Counter[str]:
    """Split each distinct run of non-space characters once, not every text."""
    runs: Counter[str] = Counter()
    for text in texts:
        runs.update(text.split())
    tokens: Counter[str] = Counter()
    for run, count in runs.items():
        for token, _ in _SPLITTER.pre_tokenize_str(run):
            tokens[token] += count
    return tokens


def _select(
    entries: Iterable[Entry], words: Counter[str], spellings: Counter[str]
) -> tuple[dict[str, int], np.ndarray]:
    """Keep one vector for each lower-cased word that is in the texts or near the top of the file.

    Of a cased file's "Apple" and "apple", the one that the texts use more wins, or else the first.
    """
    ids = {PADDING: 0, UNKNOWN: 1}
    uses: dict[str, int] = {}
    rows = np.zeros((0, 0), np.float32)
    for rank, (spelling, parse) in enumerate(entries):
        if rank == 0:  # Rows that are never written to take no memory.
            rows = np.zeros((len(ids) + len(words) + FREQUENT_WORDS, parse().size), np.float32)
        word = _FOLDER.normalize_str(spelling)
        wanted = word in words or (rank < FREQUENT_WORDS and _is_one_token(word))
        if wanted and spellings[spelling] > uses.get(word, -1):
            uses[word] = spellings[spelling]
            rows[ids.setdefault(word, len(ids))] = parse()
    return ids, rows[: len(ids)]


def _is_one_token(word: str) -> bool:
    return [token for token, _ in _SPLITTER.pre_tokenize_str(word)] == [word]


def _report_coverage(path: Path, words: Counter[str], ids: dict[str, int]) -> None:
    missing = Counter({word: count for word, count in words.items() if word not in ids})
    if len(missing) == len(words):
        raise InputError(
            f"{path}: it has a vector for no word of the training texts. Choose vectors for "
            "their language, or --embeddings random."
        )
    tokens, distinct = 1 - missing.total() / words.total(), 1 - len(missing) / len(words)
    commonest = " ".join(f"{word:.30}" for word, _ in missing.most_common(8))
    log.log(
        logging.INFO if tokens >= 0.5 else logging.WARNING,
        f"Coverage of {path.name}: {tokens:.1%} of the training tokens, {distinct:.1%} of their "
        f"{len(words):,} distinct words" + (f". Most missed: {commonest}" if missing else ""),
    )
