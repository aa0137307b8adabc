"""The workloads of `make bench`, on which a run of AdamW takes one core at most two minutes."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache, partial

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from benchmarks.race.workloads import encoders, language_models
from benchmarks.race.workloads.data_sets import DATA
from newtoncg.data.corpora.read_examples import read_examples
from newtoncg.data.options import ReadOptions
from newtoncg.data.text.batches import pad
from newtoncg.data.text.tokens import encode
from newtoncg.data.vectors.embeddings import load_embeddings
from newtoncg.models.network import Architecture, Network
from newtoncg.tasks.classify.objective import figures
from newtoncg.tasks.classify.problem import make_problem
from newtoncg.tasks.families.minibatch import Tasks, read_tasks
from newtoncg.tasks.settings import TrainSettings
from newtoncg.training.loop import Task

_TABLE_WIDTH = 64
_VALIDATION_ROWS = 1000


@dataclass(frozen=True)
class Rows:
    ids: list[np.ndarray]
    targets: Tensor


class Classification:
    """A classifier of token ids, with its training and validation rows."""

    def __init__(self, model: nn.Module, train: Rows, validation: Rows) -> None:
        self.model, self._train, self._validation = model, train, validation
        self.lengths = np.array([len(ids) for ids in train.ids])

    def loss(self, rows: np.ndarray) -> Tensor:
        logits = self._logits(self._train, rows)
        targets = self._train.targets[rows].to(logits.device)
        return F.cross_entropy(logits, targets)

    @torch.no_grad()
    def validate(self) -> dict[str, float]:
        self.model.eval()
        order = np.argsort([len(ids) for ids in self._validation.ids])
        batches = np.array_split(order, len(order) // 100)
        logits = torch.cat([self._logits(self._validation, rows) for rows in batches])
        return figures(logits.cpu(), self._validation.targets[order])

    def _logits(self, data: Rows, rows: np.ndarray) -> Tensor:
        device = next(self.model.parameters()).device
        return self.model(*pad([data.ids[row] for row in rows], device))


@cache
def _encoded(source: str, embeddings: str, max_length: int) -> tuple[Rows, Rows, Tensor, int]:
    """Training rows, validation rows, the token table and the number of classes."""
    examples = read_examples(source if source == "imdb" else DATA / source)
    problem = make_problem(examples, TrainSettings(validation=_VALIDATION_ROWS / len(examples)))
    tokenizer, table = load_embeddings(embeddings, problem.train.texts, "utf-8")
    train, validation = (
        Rows(encode(tokenizer, split.texts, max_length), split.targets)
        for split in (problem.train, problem.validation)
    )
    if table.shape[1] > _TABLE_WIDTH:
        used = table[np.unique(np.concatenate(train.ids))]
        table = table @ torch.linalg.eigh(used.T @ used).eigenvectors[:, -_TABLE_WIDTH:]
        table /= table.square().sum(1).mean().sqrt()
    return train, validation, table, len(problem.labels)


def _text(
    source: str,
    model: str,
    width: int,
    seed: int,
    *,
    embeddings: str = TrainSettings.embeddings,
    tokens: int = 128,
) -> Classification:
    """The network of `newtoncg train --model MODEL`."""
    train, validation, table, classes = _encoded(source, embeddings, tokens)
    shape = Architecture(
        model=model,
        max_length=tokens,
        width=width,
        layers=1,
        activation="relu",
        positions="sinusoidal",
        pooling="last",
    )
    torch.manual_seed(seed)
    trained = embeddings == "random"
    network = Network(shape, 0.1 * torch.randn_like(table) if trained else table, classes, 0.1)
    network.embedding.requires_grad_(trained)
    return Classification(network, train, validation)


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


@cache
def _ordered_sequences(count: int, seed: int) -> Rows:
    """100 symbols: noise (2 to 5), but for a 0 or 1 at a place in 10-19 and another in 50-59."""
    random = np.random.default_rng(seed)
    ids = random.integers(2, 6, (count, 100))
    first, second = random.integers(2, size=(2, count))
    ids[np.arange(count), random.integers(10, 20, count)] = first
    ids[np.arange(count), random.integers(50, 60, count)] = second
    return Rows(list(ids), torch.from_numpy(2 * first + second))


def _temporal_order(seed: int) -> Classification:
    torch.manual_seed(seed)
    train, validation = _ordered_sequences(50_000, 0), _ordered_sequences(_VALIDATION_ROWS, 1)
    return Classification(_PlainRNN(6, 32, 4), train, validation)


@cache
def _multi30k() -> Tasks:
    settings = TrainSettings(
        task="translate", width=64, layers=1, vocabulary=1000, validation=0.015, device="cpu"
    )
    folder = DATA / "multi30k"
    return read_tasks(str(folder / "train.de.gz"), settings, ReadOptions(), folder / "train.en.gz")


def _translation(seed: int) -> Task:
    """No row is seen twice, so nothing needs regularising."""
    return _multi30k().make(seed=seed, dropout=0.0, label_smoothing=0.0)


@dataclass(frozen=True)
class Workload:
    """
    Attributes:
        task: From a seed to a model with its data.
        examples: AdamW's budget, in training examples.
        batch_sizes: The default, and the other one that a search tries.
        accuracy: The target, if it is not AdamW's validation loss.
        rates: If given, only these peers race, each searched from three rates around its own.
        options: Settings of a peer that suit this workload, by its name.
        costly: Whether there are fewer seeds, and a run validates half as often.
        kind: The row of the headline that counts it.
        weak_peers: Whether AdamW is known to do far better with settings that are not searched.
    """

    description: str
    task: Callable[..., Classification | Task]
    examples: int
    batch_sizes: tuple[int, ...] = (64, 32)
    accuracy: float | None = None
    rates: dict[str, float] = field(default_factory=dict)
    options: dict[str, dict] = field(default_factory=dict)
    costly: bool = False
    kind: str = "Small models from scratch"
    weak_peers: bool = False


def _rates(adamw: float, soap: float, muon: float) -> dict[str, float]:
    return {"adamw": adamw, "soap": soap, "muon": muon}


# nanoGPT's settings for AdamW, with weight decay on the matrices alone.
_GPT_OPTIONS = {"adamw": {"betas": [0.9, 0.99], "matrix_decay": 0.1}}
# With bases for MiniLM's sides of 1,536, a step of SOAP takes several times as long.
_MINILM_OPTIONS = {"soap": {"max_precondition_dim": 512}}


WORKLOADS = {
    "imdb-rnn": Workload(
        "IMDB, 128 tokens: a bidirectional tanh RNN of width 32",
        partial(_text, "imdb", "rnn", 32),
        24_000,
        kind="Plain RNNs",
    ),
    "imdb-attention": Workload(
        "IMDB, 64 tokens: one self-attention layer of width 32",
        partial(_text, "imdb", "attention", 32, tokens=64),
        24_000,
    ),
    "banking77-lstm": Workload(
        "banking77: a bidirectional LSTM of width 64",
        partial(_text, "banking77/train.csv", "lstm", 64),
        36_000,
    ),
    "sst2-transformer": Workload(
        "SST-2: a transformer layer of width 64, with embeddings trained from scratch",
        partial(_text, "sst2/stsa.binary.train", "transformer", 64, embeddings="random"),
        12_000,
    ),
    "multi30k": Workload(
        "Multi30k, German to English: a transformer of 1 + 1 layers, width 64, 1,000 subwords",
        _translation,
        10_000,
        batch_sizes=(32, 16),
    ),
    "temporal-order": Workload(
        "Temporal order at length 100: a tanh RNN of width 32",
        _temporal_order,
        48_000,
        accuracy=0.99,
        kind="Plain RNNs",
    ),
    "shakespeare-gpt": Workload(
        "Tiny Shakespeare's characters: nanoGPT's CPU recipe, 4 layers, width 128, context 64",
        language_models.shakespeare,
        24_000,
        batch_sizes=(12,),
        rates=_rates(3e-3, 3e-3, 1e-2),
        options=_GPT_OPTIONS,
        costly=True,
        kind="Narrow language models",
    ),
    "imdb-gpt2": Workload(
        "IMDB's text in 1,024 subwords: a stock GPT-2 of 2 layers, width 64, context 128",
        language_models.imdb_gpt2,
        16_000,
        batch_sizes=(32,),
        rates=_rates(1e-2, 1e-2, 1e-2),
        options=_GPT_OPTIONS,
        costly=True,
        kind="Narrow language models",
        weak_peers=True,
    ),
    "trec-bert": Workload(
        "TREC's 6 classes: a stock BERT of 2 layers, width 32, from scratch",
        encoders.trec,
        19_200,
        batch_sizes=(32,),
        rates=_rates(3e-3, 3e-3, 3e-3),
    ),
    "goemotions": Workload(
        "GoEmotions' 28 labels, binary cross-entropy: a transformer layer of width 64",
        encoders.goemotions,
        25_600,
        batch_sizes=(32,),
        rates=_rates(1e-2, 1e-2, 1e-2),
    ),
    "sick": Workload(
        "SICK's relatedness, squared error: a transformer layer of width 64",
        encoders.sick,
        16_000,
        batch_sizes=(32,),
        rates=_rates(1e-2, 1e-2, 1e-2),
    ),
    "banking77-lora": Workload(
        "banking77: MiniLM, fine-tuned with LoRA of rank 8",
        partial(encoders.minilm, lora=True),
        4_800,
        batch_sizes=(32,),
        rates=_rates(1e-2, 1e-2, 1e-2),
        costly=True,
        kind="Fine-tuning",
        weak_peers=True,
    ),
    "banking77-minilm": Workload(
        "banking77: MiniLM, fine-tuned in full",
        partial(encoders.minilm, lora=False),
        4_800,
        batch_sizes=(32,),
        rates=_rates(3e-4, 1e-3, 1e-3),
        options=_MINILM_OPTIONS,
        costly=True,
        kind="Fine-tuning",
        weak_peers=True,
    ),
}
