"""Small sets of sentence pairs, and the encoder-decoders to try on them."""

import random

ARCHITECTURES = [
    ("transformer", "additive"),
    *((cell, attention) for cell in ("lstm", "gru") for attention in ("additive", "dot", "none")),
]
DIGITS = {"eins": "一", "zwei": "二", "drei": "三", "vier": "四"}


def reversals(count, words=tuple(DIGITS), lengths=(2, 3, 4)):
    """Distinct sequences of words, each with its reverse."""
    rng, pairs = random.Random(0), {}
    while len(pairs) < count:
        sequence = rng.choices(words, k=rng.choice(lengths))
        pairs[" ".join(sequence)] = " ".join(reversed(sequence))
    return list(pairs.items())


def write_pairs(path, pairs):
    path.write_text("".join("\t".join(pair) + "\n" for pair in pairs), encoding="utf-8")
    return path
