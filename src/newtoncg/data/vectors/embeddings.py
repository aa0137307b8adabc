"""Embeddings and their tokenizers: from a vector file, a Hugging Face model, or scratch."""

import math
from collections.abc import Sequence
from itertools import chain
from pathlib import Path

import numpy as np
import torch
from safetensors import SafetensorError, safe_open
from tokenizers import Tokenizer

from newtoncg.data.text.tokens import train_tokenizer
from newtoncg.data.vectors.coverage import warn_if_foreign
from newtoncg.data.vectors.formats import is_vector_file
from newtoncg.data.vectors.hub import ModelFiles
from newtoncg.data.vectors.word_embeddings import load_word_embeddings

RANDOM = "random"
_RANDOM_WIDTH = 64
_RANDOM_SCALE = 0.1
_EMBEDDING_NAMES = (
    "word_embeddings.weight",
    "tok_embeddings.weight",
    "embed_tokens.weight",
    "embedding.weight",
    "shared.weight",
    "wte.weight",
)


def load_embeddings(
    source: str, texts: Sequence[str], encoding: str
) -> tuple[Tokenizer, torch.Tensor]:
    """Return a tokenizer and its embeddings, a row for each id.

    Pretrained vectors are scaled to a mean square length of 1, and one set of
    defaults suits them all. Longer rows saturate a recurrent net, which then learns far slower.
    """
    if source == RANDOM:
        tokenizer = train_tokenizer(texts)
        return tokenizer, _RANDOM_SCALE * torch.randn(tokenizer.get_vocab_size(), _RANDOM_WIDTH)
    path = Path(source).expanduser()
    if is_vector_file(path):
        tokenizer, vectors = load_word_embeddings(path, texts, encoding=encoding)
        rows = torch.from_numpy(vectors)
    else:
        tokenizer, rows = _model_embeddings(ModelFiles(source))
        warn_if_foreign(tokenizer, texts, source)
    # NumPy's sum needs no copy and, unlike PyTorch's, is the same for any number of threads.
    squares = np.einsum("ij,ij->", rows.numpy(), rows.numpy(), dtype=np.float64)
    return tokenizer, rows.div_(math.sqrt(squares / len(rows)) or 1.0)


def _model_embeddings(files: ModelFiles) -> tuple[Tokenizer, torch.Tensor]:
    """Read a model's input embeddings alone, which needs no code for its architecture."""
    vocabulary, shards = files.require("tokenizer.json"), files.weights()
    try:
        tokenizer = Tokenizer.from_buffer(vocabulary.read_bytes())
        rows = max(chain(*map(_embeddings_in, shards)), key=len, default=torch.empty(0))
    except (SafetensorError, ValueError) as error:
        raise files.refusal(f"the model is damaged ({error}).") from error
    if len(rows) < tokenizer.get_vocab_size():
        raise files.refusal("no embeddings in the model fit its tokenizer.")
    return tokenizer, rows.to(torch.float32, copy=True)


def _embeddings_in(path: Path) -> list[torch.Tensor]:
    with safe_open(path, "pt") as weights:
        names = weights.keys()
        return [weights.get_tensor(name) for name in names if name.endswith(_EMBEDDING_NAMES)]
