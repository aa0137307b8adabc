"""The race's models of labelled texts: small ones from scratch, and pretrained encoders."""

from collections.abc import Callable
from functools import cache
from itertools import groupby

import numpy as np
import torch
import torch.nn.functional as F
from huggingface_hub import hf_hub_download
from safetensors.torch import load_file
from tokenizers import Tokenizer
from torch import Tensor, nn

from benchmarks.race.workloads import texts
from benchmarks.race.workloads.task import Task, device_of, shuffled, supervised
from newtoncg.data.text.batches import pad
from newtoncg.models.network import Architecture, Network

MINILM = "sentence-transformers/all-MiniLM-L6-v2"
_WIDTH = 64

Rows = tuple[list[np.ndarray], list[np.ndarray], Tensor]  # Token ids, token types and targets


@cache
def _encoded(read: Callable, vocabulary: int | str, longest: int = 64) -> Rows:
    """`vocabulary` is a number of words, or names a pretrained model."""
    rows, targets = read()
    learnt = isinstance(vocabulary, int)
    tokenizer = texts.words(rows, vocabulary) if learnt else Tokenizer.from_pretrained(vocabulary)
    tokenizer.no_padding()
    tokenizer.enable_truncation(longest)
    encoded = tokenizer.encode_batch([row[: 8 * longest] for row in rows])
    return [np.array(e.ids) for e in encoded], [np.array(e.type_ids) for e in encoded], targets


def _task(model: nn.Module, data: Rows, held: int, criterion: Callable = F.cross_entropy) -> Task:
    """A model takes ids, a mask and, if it is an encoder of pairs, token types."""
    ids, types, targets = data

    def loss(rows: np.ndarray) -> Tensor:
        device = device_of(model)
        inputs = pad([ids[row] for row in rows], device)
        if types[0].any():
            inputs = *inputs, pad([types[row] for row in rows], device)[0]
        outputs = model(*inputs)
        return criterion(getattr(outputs, "logits", outputs), targets[rows].to(device))

    return supervised(model, list(map(len, ids)), held, loss)


@cache
def _vectors() -> Tensor:
    """The principal components of MiniLM's token embeddings, with a mean square length of 1."""
    weights = load_file(hf_hub_download(MINILM, "model.safetensors"))
    vectors = weights["embeddings.word_embeddings.weight"]
    vectors = vectors - vectors.mean(0)
    axes = torch.linalg.eigh(vectors.T @ vectors).eigenvectors[:, -_WIDTH:]
    vectors = vectors @ (axes * axes[0].sign())
    return vectors / vectors.square().sum(1).mean().sqrt()


def network(read: Callable, model: str, width: int, longest: int, words: int = 0) -> Task:
    """That of `newtoncg train --model MODEL`, on frozen vectors or on `words` learnt ones."""
    data = _encoded(read, words or MINILM, longest)
    style = {"activation": "relu", "positions": "sinusoidal", "pooling": "last"}
    shape = Architecture(model=model, max_length=longest, width=width, layers=1, **style)
    vectors = 0.1 * torch.randn(words, _WIDTH) if words else _vectors()
    built = Network(shape, vectors, int(data[2].max()) + 1, 0.1)
    built.embedding.requires_grad_(bool(words))
    return _task(built, data, held=1000)


class _PlainRNN(nn.Module):
    """A tanh RNN on one-hot symbols, read at its last state."""

    def __init__(self, symbols: int, width: int, classes: int) -> None:
        super().__init__()
        self.rnn = nn.RNN(symbols, width)
        self.output = nn.Linear(width, classes)
        # From the stock start no gradient lasts 90 steps. The small input weights are those of
        # Sutskever et al. (2013), who found that noise otherwise saturates the state.
        nn.init.orthogonal_(self.rnn.weight_hh_l0)
        nn.init.normal_(self.rnn.weight_ih_l0, std=0.02)
        nn.init.zeros_(self.rnn.bias_ih_l0)
        nn.init.zeros_(self.rnn.bias_hh_l0)

    def forward(self, ids: Tensor, _mask: Tensor) -> Tensor:
        return self.output(self.rnn(F.one_hot(ids.T, self.rnn.input_size).float())[1][0])


def temporal_order(count: int = 50_000) -> Task:
    """100 symbols: noise (2 to 5), but for a 0 or 1 at a place in 10-19 and another in 50-59."""
    random = np.random.default_rng(0)
    ids = random.integers(2, 6, (count, 100))
    first, second = random.integers(2, size=(2, count))
    ids[np.arange(count), random.integers(10, 20, count)] = first
    ids[np.arange(count), random.integers(50, 60, count)] = second
    return _task(_PlainRNN(6, 32, 4), (ids, 0 * ids, torch.from_numpy(2 * first + second)), 200)


class _Pooled(nn.Module):
    """A transformer layer, read at the mean of its states.

    Of a pair, each text has its own mean, and the head sees how the two agree and differ.
    A BERT this small learns nothing but the targets' mean from these data sets, under AdamW.
    """

    def __init__(self, words: int, outputs: int, pairs: bool = False) -> None:
        super().__init__()
        self.words, self.places = nn.Embedding(words, _WIDTH), nn.Embedding(64, _WIDTH)
        for embedding in (self.words, self.places):
            nn.init.normal_(embedding.weight, std=0.1)
        self.layer = nn.TransformerEncoderLayer(
            _WIDTH, 2, 4 * _WIDTH, batch_first=True, norm_first=True
        )
        self.output = nn.Linear(_WIDTH * (1 + pairs), outputs)

    def forward(self, ids: Tensor, mask: Tensor, types: Tensor | None = None) -> Tensor:
        x = self.words(ids) + self.places.weight[: ids.shape[1]]
        x = self.layer(x, src_key_padding_mask=~mask)
        masks = [mask] if types is None else [mask & (types == n) for n in range(2)]
        u, *v = ((x * own[..., None]).sum(1) / own.sum(1, keepdim=True) for own in masks)
        return self.output(torch.cat([u * v[0], (u - v[0]).abs()], 1) if v else u)


def goemotions() -> Task:
    data = _encoded(texts.goemotions, 4000)
    return _task(_Pooled(4000, 28), data, 1500, F.binary_cross_entropy_with_logits)


def sick() -> Task:
    return _task(_Pooled(2000, 1, pairs=True), _encoded(texts.sick, 2000), 500, F.mse_loss)


def small_bert() -> Task:
    from transformers import BertConfig, BertForSequenceClassification

    shape = {"hidden_size": 32, "intermediate_size": 128, "num_hidden_layers": 2}
    shape |= {"num_attention_heads": 2, "max_position_embeddings": 64}
    model = BertForSequenceClassification(BertConfig(vocab_size=3000, num_labels=6, **shape))
    return _task(model, _encoded(texts.trec, 3000), 1000)


def pretrained(name: str, read: Callable, held: int) -> Task:
    """An encoder under a new head, for classes or for a number."""
    from transformers import AutoModelForSequenceClassification

    data = _encoded(read, name)
    scores = data[2].is_floating_point()
    outputs = 1 if scores else int(data[2].max()) + 1
    model = AutoModelForSequenceClassification.from_pretrained(name, num_labels=outputs)
    return _task(model, data, held, F.mse_loss if scores else F.cross_entropy)


class _Convolutions(nn.Module):
    """Kim's (2014) classifier: filters of three widths, each read at its maximum."""

    def __init__(self, words: int, classes: int) -> None:
        super().__init__()
        self.words = nn.Embedding(words, _WIDTH)
        self.filters = nn.ModuleList(nn.Conv1d(_WIDTH, _WIDTH, size) for size in (3, 4, 5))
        self.output = nn.Linear(3 * _WIDTH, classes)

    def forward(self, ids: Tensor, _mask: Tensor) -> Tensor:
        x = self.words(ids).mT
        found = torch.cat([layer(x).relu().amax(2) for layer in self.filters], 1)
        return self.output(F.dropout(found, 0.5, self.training))


def convolutions() -> Task:
    return _task(_Convolutions(5000, 4), _encoded(texts.ag_news, 5000), 1000)


class _Tagger(nn.Module):
    def __init__(self, words: int, tags: int) -> None:
        super().__init__()
        self.words = nn.Embedding(words, _WIDTH)
        self.rnn = nn.LSTM(_WIDTH, _WIDTH, batch_first=True, bidirectional=True)
        self.output = nn.Linear(2 * _WIDTH, tags)

    def forward(self, ids: Tensor) -> Tensor:
        return self.output(F.dropout(self.rnn(self.words(ids))[0], 0.3, self.training))


@cache
def _tagged() -> tuple[list[np.ndarray], list[np.ndarray]]:
    blocks = groupby(texts.lines("ncbi_disease/train.tsv.gz"), bool)
    sentences = shuffled([[line.split("\t") for line in own] for full, own in blocks if full])
    known = texts.words([word for sentence in sentences for word, _ in sentence], 4000).get_vocab()
    ids = [np.array([known.get(word.lower(), 1) for word, _ in own]) for own in sentences]
    return ids, [np.array(["OBI".index(tag[0]) for _, tag in own]) for own in sentences]


def tagger() -> Task:
    model, (ids, tags) = _Tagger(4000, 3), _tagged()

    def loss(rows: np.ndarray) -> Tensor:
        inputs, mask = pad([ids[row] for row in rows], device_of(model))
        wanted, _ = pad([tags[row] for row in rows], inputs.device)
        return F.cross_entropy(model(inputs)[mask], wanted[mask])

    return supervised(model, list(map(len, ids)), 800, loss)
