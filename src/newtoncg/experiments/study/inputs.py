"""The reviews and the word vectors, from the built-in sources or the user's copies."""

import random
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from tokenizers import Tokenizer

from newtoncg.data.corpora.read_examples import read_examples
from newtoncg.data.corpora.split import plain
from newtoncg.data.options import ReadOptions
from newtoncg.data.text.tokens import encode
from newtoncg.data.vectors.embeddings import load_embeddings
from newtoncg.data.vectors.formats import is_vector_file
from newtoncg.data.vectors.word_embeddings import load_word_embeddings
from newtoncg.errors import InputError
from newtoncg.experiments.study.settings import SCALES, StudySettings
from newtoncg.inference.device import pick_device
from newtoncg.training.checkpoint import fingerprint
from newtoncg.training.generators import generators_restored
from newtoncg.training.problem import Split

PADDING = -1
_ROW_LENGTH = 4.0  # Roughly that of fastText's vectors, for which the study chose its rates.


class Reviews:
    """All that any run reads, encoded once. The first rows validate and the next ones train."""

    def __init__(self, settings: StudySettings, options: ReadOptions) -> None:
        self.scale = scale = SCALES[settings.scale]
        device = pick_device(settings.device)
        sizes = [size for model in scale.sizes.values() for each in model.values() for size in each]
        most, longest = max(size.reviews for size in sizes), max(size.tokens for size in sizes)
        reviews = read_reviews(settings, options, scale.validation + most)
        tokenizer, table, source = read_table(settings, reviews.texts, scale.dimensions)
        ids = np.full((len(reviews.texts), longest), PADDING, np.int32)
        for row, tokens in zip(ids, encode(tokenizer, reviews.texts, longest), strict=True):
            row[: len(tokens)] = tokens
        self.ids = torch.from_numpy(ids).to(device)
        self.targets, self.table = reviews.targets.to(device), table.to(device)
        self.identity = {
            "--scale": settings.scale,
            "--seed": settings.seed,
            "--data": fingerprint(reviews.texts, reviews.targets),
            "--embeddings": source,
        }
        self.facts = {
            "Data": f"{settings.data}: {scale.validation:,} reviews to validate on",
            "Vectors": f"{settings.embeddings}, frozen, in {table.shape[1]} dimensions",
            "Hidden units": str(scale.width),
            "Seed": f"{settings.seed}. All optimizers get the same initial weights and batches.",
        }


def read_reviews(settings: StudySettings, options: ReadOptions, count: int) -> Split:
    """Return `count` distinct reviews in random order."""
    distinct = {plain(text): (text, label) for text, label in _rows(settings.data, options)}
    labels = sorted({label for _, label in distinct.values()})
    if len(labels) != 2:
        raise InputError(
            f"--data {settings.data}: the study's models need 2 labels, and it has {len(labels)}."
        )
    if len(distinct) < count:
        raise InputError(
            f"--scale {settings.scale} needs {count:,} different reviews, and --data "
            f"{settings.data} has {len(distinct):,}. Give --data all 50,000 of IMDB, as the "
            "aclImdb folder or one table, or choose a smaller --scale."
        )
    rows = random.Random(settings.seed).sample(list(distinct.values()), count)
    targets = torch.tensor([labels.index(label) for _, label in rows])
    return Split([text for text, _ in rows], targets)


def _rows(data: str, options: ReadOptions) -> list[tuple[str, str]]:
    """Read IMDB's own layout too: two halves, one of which also holds unlabelled reviews."""
    halves = [Path(data, "train"), Path(data, "test")]
    sources: Sequence[str | Path] = halves if all(map(Path.is_dir, halves)) else [data]
    return [
        (text.replace("<br />", " "), label)
        for examples in (read_examples(source, options) for source in sources)
        for text, label in zip(examples.texts, examples.labels, strict=True)
        if label != "unsup"
    ]


@generators_restored()
def read_table(
    settings: StudySettings, texts: Sequence[str], dimensions: int
) -> tuple[Tokenizer, torch.Tensor, dict[str, str]]:
    """Return a tokenizer, its vectors, and a fingerprint of their source.

    A vector file is taken as it is. Any other table is made to stand in for fastText's.
    """
    path = Path(settings.embeddings).expanduser()
    if is_vector_file(path):
        tokenizer, vectors = load_word_embeddings(
            path, texts, encoding=settings.embeddings_encoding
        )
        table = torch.from_numpy(vectors)
        return tokenizer, table, fingerprint(table)
    torch.manual_seed(settings.seed)
    tokenizer, table = load_embeddings(settings.embeddings, texts, settings.embeddings_encoding)
    return tokenizer, stand_in(table, dimensions), fingerprint(table)


def stand_in(table: torch.Tensor, dimensions: int) -> torch.Tensor:
    """Keep the leading principal components, in rows about as long as fastText's."""
    centred = table.double() - table.double().mean(0)
    reduced = centred @ torch.linalg.eigh(centred.T @ centred).eigenvectors[:, -dimensions:]
    return (reduced * _ROW_LENGTH / reduced.square().sum(1).mean().sqrt()).float()
