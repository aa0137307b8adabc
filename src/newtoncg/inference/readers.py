"""How each kind of network gets its ids, without PyTorch.

ONNX folders store a reader's name and its keywords, so neither may change.
"""

from collections.abc import Sequence
from itertools import chain
from math import ceil

import numpy as np
from tokenizers import Tokenizer

from newtoncg.data.tagged import subwords as tagged
from newtoncg.data.text.pairing import sides
from newtoncg.data.text.token_file import encode_plain
from newtoncg.data.text.tokens import encode
from newtoncg.inference.cuts import cut_short
from newtoncg.inference.windows import max_length, windows

Texts = Sequence[str]
Sentences = Sequence[Texts]
Windows = list[list[np.ndarray]]
"""For each text, the ids of one or more inputs to the network, whose outputs are averaged."""


def first_tokens(tokenizer: Tokenizer, texts: Texts, most: int, paired: bool) -> Windows:
    """A pair's ids are (time, 2), with -1 after the end of the shorter text."""
    if not paired:
        return [[row] for row in cut_short(encode(tokenizer, texts, most + 1), most)]
    rows, both = [], (first_tokens(tokenizer, side, most, False) for side in sides(texts))
    for (first,), (second,) in zip(*both, strict=True):
        ids = np.full((max(len(first), len(second)), 2), -1)
        ids[: len(first), 0], ids[: len(second), 1] = first, second
        rows.append([ids])
    return rows


def documents(tokenizer: Tokenizer, texts: Texts, most: int, end: int, paired: bool) -> Windows:
    """A text follows `end`. A pair is one document after another, each in half the window."""
    if paired:
        both = (documents(tokenizer, side, max(most // 2, 1), end, False) for side in sides(texts))
        return [[np.concatenate(first + second)] for first, second in zip(*both, strict=True)]
    rows = [np.array([end, *ids[:most]]) for ids in encode_plain(tokenizer, list(texts))]
    return [[row] for row in cut_short(rows, most)]


def segments(
    tokenizer: Tokenizer, texts: Texts, whole: bool, padding: int, paired: bool
) -> Windows:
    """A token is its id and its segment. A text without any gets one of `padding`."""
    inputs = list(zip(*sides(texts), strict=True)) if paired else list(texts)
    nothing = [np.array([(padding, 0)])]
    return [rows if len(rows[0]) else nothing for rows in windows(tokenizer, inputs, whole)]


def prompted(
    tokenizer: Tokenizer, texts: Texts, whole: bool, prompt: str, lower_case: bool
) -> Windows:
    """As a frozen encoder reads. A text without tokens has no window."""
    prompt, *texts = ((prompt + t).lower() if lower_case else prompt + t for t in ("", *texts))
    length = len(tokenizer.encode(prompt.rstrip(), add_special_tokens=False))
    divided = windows(tokenizer, texts, whole, length)
    return [[row[:, 0] for row in rows if len(row)] for rows in divided]


def outlines(tokenizer: Tokenizer, pairs: Texts) -> np.ndarray:
    """Return how long each pair's texts are and how rare their words, which unit vectors hide.

    Tokenizers number their common pieces first, which makes an id a measure of rarity.
    """
    both = sides(pairs)
    ids = ([tokenizer.encode(t, add_special_tokens=False).ids for t in side] for side in both)
    rarities = [[np.log1p(each or [0]).mean() for each in side] for side in ids]
    return np.array([*np.log1p([list(map(len, side)) for side in both]), *rarities], np.float32).T


def subwords(tokenizer: Tokenizer, sentences: Sentences, lower_case: bool) -> list[tagged.Window]:
    if lower_case:
        sentences = [[word.lower() for word in sentence] for sentence in sentences]
    return tagged.windows(tokenizer, sentences, max_length(tokenizer))


def whole_words(tokenizer: Tokenizer, sentences: Sentences, most: int) -> list[np.ndarray]:
    """Return rows of (time, 3): each word's first and last subword, and its shape."""
    tokenizer.no_padding()
    tokenizer.no_truncation()
    spelled = tagged.pieces(tokenizer, chain(*sentences))
    words = {word: (ids[0], ids[-1], _shape(word)) for word, ids in spelled.items()}
    whole = (np.array([words[word] for word in each]) for each in sentences)
    return [row for each in whole for row in np.array_split(each, ceil(len(each) / most))]


def _shape(word: str) -> int:
    """Return a number below `word_network.SHAPES`. Saved models depend on the order."""
    kinds = word.isdigit(), not word.isalpha(), word.istitle(), word.isupper(), word.islower(), True
    return kinds.index(True)
