"""Small sets of sentence pairs, and the encoder-decoders to try on them."""

import random

import torch

from newtoncg.models.translation.network import EncoderDecoder, Shape

ARCHITECTURES = [
    ("transformer", "additive"),
    *((cell, attention) for cell in ("lstm", "gru") for attention in ("additive", "dot", "none")),
]
WORDS = ("Eins", "zwölf", "三", "δύο")
TOKENS = 7


def reversals(count, shortest=2):
    """Distinct sequences of up to four words, each with its reverse."""
    rng, pairs = random.Random(0), {}
    while len(pairs) < count:
        sequence = rng.choices(WORDS, k=rng.randint(shortest, 4))
        pairs[" ".join(sequence)] = " ".join(reversed(sequence))
    return list(pairs.items())


def write_pairs(path, pairs):
    path.write_text("".join("\t".join(pair) + "\n" for pair in pairs), encoding="utf-8")
    return path


def random_network(model="transformer", attention="additive", tokens=TOKENS, seed=0):
    """An untrained network in float64."""
    torch.manual_seed(seed)
    shape = Shape(model=model, max_length=20, width=8, layers=2, attention=attention)
    return EncoderDecoder(shape, tokens).double().eval().requires_grad_(False)
