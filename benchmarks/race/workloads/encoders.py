"""The benchmark's encoders: small ones from scratch, and MiniLM fine-tuned."""

import csv
import gzip
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np
import torch
import torch.nn.functional as F
from tokenizers import Tokenizer, models, normalizers, pre_tokenizers, processors, trainers
from torch import Tensor, nn

from benchmarks.race.workloads.data_sets import data_file
from newtoncg.data.text.batches import pad
from newtoncg.tasks.classify.objective import figures

_MINILM = "sentence-transformers/all-MiniLM-L6-v2"
_LONGEST = 64


@dataclass(frozen=True)
class Encoded:
    """Each row's token ids and token types, and its target."""

    ids: list[np.ndarray]
    types: list[np.ndarray]
    targets: Tensor


@dataclass(frozen=True)
class Objective:
    """A loss, and the figures that judge outputs against targets."""

    loss: Callable[[Tensor, Tensor], Tensor]
    figures: Callable[[Tensor, Tensor], dict[str, float]]


def _label_figures(logits: Tensor, targets: Tensor) -> dict[str, float]:
    """Micro-averaged F1, with each label predicted from a probability of 0.3."""
    chosen = logits.sigmoid() > 0.3
    f1 = 2 * (chosen * targets).sum() / (chosen.sum() + targets.sum())
    return {"loss": F.binary_cross_entropy_with_logits(logits, targets).item(), "f1": f1.item()}


def _score_figures(outputs: Tensor, targets: Tensor) -> dict[str, float]:
    loss = F.mse_loss(outputs, targets).item()
    return {"loss": loss, "r2": 1 - loss / targets.var(correction=0).item()}


_CLASSES = Objective(F.cross_entropy, figures)
_LABELS = Objective(F.binary_cross_entropy_with_logits, _label_figures)
_SCORES = Objective(F.mse_loss, _score_figures)


class Encoding:
    """A model with BERT's arguments, and its training and validation rows."""

    def __init__(self, model: nn.Module, train: Encoded, held: Encoded, objective: Objective):
        self.model, self._train, self._held, self._objective = model, train, held, objective
        self.lengths = np.array([len(ids) for ids in train.ids])

    def loss(self, rows: np.ndarray) -> Tensor:
        outputs = self._outputs(self._train, rows)
        return self._objective.loss(outputs, self._train.targets[rows].to(outputs.device))

    @torch.no_grad()
    def validate(self) -> dict[str, float]:
        self.model.eval()
        order = np.argsort([len(ids) for ids in self._held.ids])
        batches = np.array_split(order, len(order) // 50)
        outputs = torch.cat([self._outputs(self._held, rows) for rows in batches])
        return self._objective.figures(outputs.cpu(), self._held.targets[order])

    def _outputs(self, data: Encoded, rows: np.ndarray) -> Tensor:
        device = next(self.model.parameters()).device
        ids, mask = pad([data.ids[row] for row in rows], device)
        types, _ = pad([data.types[row] for row in rows], device)
        outputs = self.model(input_ids=ids, attention_mask=mask, token_type_ids=types)
        return getattr(outputs, "logits", outputs)


def _split(tokenizer: Tokenizer, texts: Sequence, targets: Tensor, held: int) -> list[Encoded]:
    """Training rows, and `held` validation rows drawn at random."""
    tokenizer.no_padding()
    tokenizer.enable_truncation(_LONGEST)
    encoded = tokenizer.encode_batch(list(texts))
    order = np.random.default_rng(0).permutation(len(texts))
    return [
        Encoded(
            [np.array(encoded[row].ids) for row in rows],
            [np.array(encoded[row].type_ids) for row in rows],
            targets[rows],
        )
        for rows in (order[held:], order[:held])
    ]


def _words(texts: Sequence[str], size: int) -> Tokenizer:
    """A vocabulary of the most frequent words, with BERT's special tokens."""
    tokenizer = Tokenizer(models.WordLevel(unk_token="[UNK]"))
    tokenizer.normalizer = normalizers.BertNormalizer()
    tokenizer.pre_tokenizer = pre_tokenizers.BertPreTokenizer()
    tokenizer.post_processor = processors.BertProcessing(("[SEP]", 3), ("[CLS]", 2))
    special = ["[PAD]", "[UNK]", "[CLS]", "[SEP]"]
    trainer = trainers.WordLevelTrainer(
        vocab_size=size, special_tokens=special, show_progress=False
    )
    tokenizer.train_from_iterator(texts, trainer)
    return tokenizer


def _numbered(labels: Sequence[str]) -> Tensor:
    return torch.from_numpy(np.unique(labels, return_inverse=True)[1])


class _Pooled(nn.Module):
    """A transformer layer, read at the mean of its states.

    With `pairs`, each text has its own mean, and the head sees how the two agree and differ.
    A BERT this small learns nothing but the targets' mean from these data sets, under AdamW.
    """

    def __init__(self, words: int, outputs: int, pairs: bool = False, width: int = 64) -> None:
        super().__init__()
        self.pairs = pairs
        self.words, self.places = nn.Embedding(words, width), nn.Embedding(_LONGEST, width)
        for table in (self.words, self.places):
            nn.init.normal_(table.weight, std=0.1)
        self.layer = nn.TransformerEncoderLayer(
            width, 2, 4 * width, batch_first=True, norm_first=True
        )
        self.output = nn.Linear(width * (1 + pairs), outputs)

    def forward(self, input_ids: Tensor, attention_mask: Tensor, token_type_ids: Tensor) -> Tensor:
        x = self.words(input_ids) + self.places.weight[: input_ids.shape[1]]
        x = self.layer(x, src_key_padding_mask=~attention_mask)
        masks = [(attention_mask & (token_type_ids == n))[..., None] for n in range(1 + self.pairs)]
        u, *v = ((x * mask).sum(1) / mask.sum(1) for mask in masks)
        return self.output(torch.cat([u * v[0], (u - v[0]).abs()], 1) if v else u)


@cache
def _trec() -> list[Encoded]:
    lines = data_file("trec/train_5500.label").read_text("latin-1").splitlines()
    labels, texts = zip(*(line.split(" ", 1) for line in lines), strict=True)
    coarse = _numbered([label.partition(":")[0] for label in labels])
    return _split(_words(texts, 3000), texts, coarse, held=1000)


def trec(seed: int) -> Encoding:
    from transformers import BertConfig, BertForSequenceClassification

    config = BertConfig(
        vocab_size=3000,
        hidden_size=32,
        num_hidden_layers=2,
        num_attention_heads=2,
        intermediate_size=128,
        max_position_embeddings=_LONGEST,
        num_labels=6,
    )
    torch.manual_seed(seed)
    return Encoding(BertForSequenceClassification(config), *_trec(), _CLASSES)


@cache
def _goemotions() -> list[Encoded]:
    with gzip.open(data_file("goemotions/train.tsv.gz"), "rt", encoding="utf-8") as file:
        texts, labels, _ = zip(*csv.reader(file, delimiter="\t"), strict=True)
    targets = torch.zeros(len(texts), 28)
    for row, numbers in enumerate(labels):
        targets[row, [int(number) for number in numbers.split(",")]] = 1
    return _split(_words(texts, 4000), texts, targets, held=2000)


def goemotions(seed: int) -> Encoding:
    torch.manual_seed(seed)
    return Encoding(_Pooled(4000, 28), *_goemotions(), _LABELS)


@cache
def _sick(scale: float) -> list[Encoded]:
    lines = data_file("sick/SICK_train.txt").read_text("utf-8").splitlines()[1:]
    _, firsts, seconds, scores, _ = zip(*(line.split("\t") for line in lines), strict=True)
    targets = scale * torch.tensor([[float(score)] for score in scores])
    pairs = list(zip(firsts, seconds, strict=True))
    return _split(_words(firsts + seconds, 2000), pairs, targets, held=500)


def sick(seed: int, scale: float = 1.0) -> Encoding:
    """The scores run from 1 to 5, times `scale`."""
    torch.manual_seed(seed)
    return Encoding(_Pooled(2000, 1, pairs=True), *_sick(scale), _SCORES)


@cache
def _banking77() -> list[Encoded]:
    with data_file("banking77/train.csv").open(encoding="utf-8", newline="") as file:
        texts, labels = zip(*list(csv.reader(file))[1:], strict=True)
    return _split(Tokenizer.from_pretrained(_MINILM), texts, _numbered(labels), held=500)


def minilm(seed: int, lora: bool) -> Encoding:
    """With `lora`, adapters of rank 8 on the queries and values learn, and the classifier."""
    from transformers import AutoModelForSequenceClassification, logging

    logging.set_verbosity_error()  # It would list the classifier's new weights for every run.
    logging.disable_progress_bar()
    torch.manual_seed(seed)
    model = AutoModelForSequenceClassification.from_pretrained(_MINILM, num_labels=77)
    if lora:
        from peft import LoraConfig, get_peft_model

        model = get_peft_model(model, LoraConfig(task_type="SEQ_CLS", r=8, lora_alpha=16))
    return Encoding(model, *_banking77(), _CLASSES)
