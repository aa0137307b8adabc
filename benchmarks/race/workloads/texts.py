"""The race's labelled texts, each in a fixed random order.

They are read here, so that a change to the product's readers leaves the stored runs valid.
"""

import csv
import gzip
from collections.abc import Sequence

import numpy as np
import torch
from tokenizers import Tokenizer, models, normalizers, pre_tokenizers, processors, trainers
from torch import Tensor

from benchmarks.race.workloads.task import data_file, shuffled
from newtoncg.data.corpora.imdb import read_imdb

Labelled = tuple[Sequence, Tensor]  # Texts or pairs of them, and their targets


def lines(name: str, encoding: str = "utf-8") -> list[str]:
    raw = data_file(name).read_bytes()
    return (gzip.decompress(raw) if name.endswith(".gz") else raw).decode(encoding).split("\n")[:-1]


def table(name: str, **dialect) -> list[list[str]]:
    return list(csv.reader((f"{line}\n" for line in lines(name)), **dialect))


def _classes(rows: Sequence[Sequence[str]]) -> Labelled:
    texts, labels = zip(*shuffled(rows), strict=True)
    return texts, torch.from_numpy(np.unique(labels, return_inverse=True)[1])


def imdb() -> Labelled:
    reviews = read_imdb()
    return _classes(list(dict(zip(reviews.texts, reviews.labels, strict=True)).items()))


def banking77() -> Labelled:
    return _classes(table("banking77/train.csv")[1:])


def sst2() -> Labelled:
    return _classes([line.split(" ", 1)[::-1] for line in lines("sst2/stsa.binary.train")])


def trec() -> Labelled:
    rows = lines("trec/train_5500.label", "latin-1")
    return _classes([(row.partition(" ")[2], row.partition(":")[0]) for row in rows])


def ag_news() -> Labelled:
    return _classes([(f"{title}. {body}", n) for n, title, body in table("ag_news/test.csv")])


def goemotions() -> Labelled:
    texts, labels, _ = zip(*shuffled(table("goemotions/train.tsv.gz", delimiter="\t")), strict=True)
    targets = torch.zeros(len(texts), 28)
    for row, numbers in enumerate(labels):
        targets[row, [int(number) for number in numbers.split(",")]] = 1
    return texts, targets


def sick() -> Labelled:
    rows = shuffled([line.split("\t") for line in lines("sick/SICK_train.txt")[1:]])
    return [tuple(row[1:3]) for row in rows], torch.tensor([[float(row[3])] for row in rows])


def words(texts: Sequence, size: int) -> Tokenizer:
    """A vocabulary of the most frequent words, with BERT's special tokens."""
    tokenizer = Tokenizer(models.WordLevel(unk_token="[UNK]"))
    tokenizer.normalizer = normalizers.BertNormalizer()
    tokenizer.pre_tokenizer = pre_tokenizers.BertPreTokenizer()
    tokenizer.post_processor = processors.BertProcessing(("[SEP]", 3), ("[CLS]", 2))
    special = ["[PAD]", "[UNK]", "[CLS]", "[SEP]"]
    trainer = trainers.WordLevelTrainer(
        vocab_size=size, special_tokens=special, show_progress=False
    )
    flat = (text if isinstance(text, str) else " ".join(text) for text in texts)
    tokenizer.train_from_iterator(flat, trainer)
    return tokenizer
