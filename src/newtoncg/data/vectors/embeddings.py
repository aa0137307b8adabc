"""Token tables and their tokenizers: from a vector file, a Hugging Face model, or scratch."""

import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from safetensors import SafetensorError, safe_open
from tokenizers import Tokenizer

from newtoncg.data.text.tokens import train_tokenizer
from newtoncg.data.vectors.formats import is_vector_file
from newtoncg.data.vectors.word_table import load_word_table
from newtoncg.errors import InputError

RANDOM = "random"
_RANDOM_WIDTH = 64
_RANDOM_SCALE = 0.1
_TABLE_NAMES = (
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
    """Return a tokenizer and its table, a row for each id.

    A pretrained table is scaled so that its rows have a mean square length of 1, and one set of
    defaults suits them all. Longer rows saturate a recurrent net, which then learns far slower.
    """
    if source == RANDOM:
        tokenizer = train_tokenizer(texts)
        return tokenizer, _RANDOM_SCALE * torch.randn(tokenizer.get_vocab_size(), _RANDOM_WIDTH)
    path = Path(source).expanduser()
    if is_vector_file(path):
        tokenizer, vectors, _ = load_word_table(path, texts, encoding=encoding)
        table = torch.from_numpy(vectors)
    else:
        tokenizer, table = _model_table(source)
    # NumPy's sum needs no copy and, unlike PyTorch's, is the same for any number of threads.
    squares = np.einsum("ij,ij->", table.numpy(), table.numpy(), dtype=np.float64)
    return tokenizer, table.div_(math.sqrt(squares / len(table)) or 1.0)


def _model_table(source: str) -> tuple[Tokenizer, torch.Tensor]:
    """Read a model's input embeddings alone, which needs no code for its architecture."""
    tokenizer_path, weights_path = (
        _fetch(source, "tokenizer.json"),
        _fetch(source, "model.safetensors"),
    )
    try:
        tokenizer = Tokenizer.from_buffer(tokenizer_path.read_bytes())
        with safe_open(weights_path, "pt") as weights:
            names = [name for name in weights.keys() if name.endswith(_TABLE_NAMES)]  # noqa: SIM118
            table = max(map(weights.get_tensor, names), key=len, default=torch.empty(0))
    except (SafetensorError, ValueError) as error:
        raise InputError(f"--embeddings {source}: the model is damaged ({error}).") from error
    if len(table) < tokenizer.get_vocab_size():
        raise InputError(f"--embeddings {source}: no table in the model fits its tokenizer.")
    return tokenizer, table.to(torch.float32, copy=True)


def _fetch(source: str, name: str) -> Path:
    """Find a file of a model in its folder, or else on the Hugging Face Hub."""
    folder = Path(source).expanduser()
    if folder.is_dir():
        if not (folder / name).is_file():
            raise InputError(f"--embeddings {source}: this folder has no {name}.")
        return folder / name

    from huggingface_hub import hf_hub_download  # Slow to import, and often not needed.

    try:
        return Path(hf_hub_download(source, name))
    except Exception as error:  # The client's errors have no common base.
        cause = str(error).partition("\n")[0]
        raise InputError(
            f"--embeddings {source} is not a file or folder, and its {name} could not be fetched "
            f"from the Hugging Face Hub: {cause}\nCheck the name and the connection, or train "
            "without a download by --embeddings random."
        ) from error
