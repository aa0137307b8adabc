"""A corpus and a network that scores words, as the training loop takes them."""

from dataclasses import fields
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
import torch.nn.functional as F

from newtoncg.data.text.batches import pad, shuffled_batches
from newtoncg.data.vectors.embeddings import RANDOM, load_embeddings
from newtoncg.inference.calibration import fit_temperature
from newtoncg.inference.device import pick_device
from newtoncg.models.word_network import Shape, WordNetwork
from newtoncg.tasks.families.fine_tuning import copy_rows
from newtoncg.tasks.families.minibatch import batch_count, fit_task
from newtoncg.tasks.families.tuning import fetch_encoder, make_trainable
from newtoncg.tasks.settings import TrainSettings
from newtoncg.tasks.tag.corpus import Corpus
from newtoncg.tasks.tag.neural.scorer import NetworkScorer
from newtoncg.tasks.tag.tagger import WordScorer
from newtoncg.training.checkpoint import Checkpoints, fingerprint

if TYPE_CHECKING:
    from newtoncg.tasks.tag.neural.tuned import TunedWordScorer

_PADDING = -100


class TagTask:
    """A new network and what it should learn. One seed gives every optimizer the same start."""

    def __init__(self, corpus: Corpus, settings: TrainSettings) -> None:
        torch.manual_seed(settings.seed)
        self._tuned = settings.tuned
        self.scorer: NetworkScorer | TunedWordScorer
        self.scorer = (_tuned_scorer if self._tuned else _new_scorer)(corpus, settings)
        self.model, self._smoothing = self.scorer.network, settings.label_smoothing
        self.finish = make_trainable(self.model.inner, settings) if self._tuned else lambda: None
        self.model.to(pick_device(settings.device))
        self.rows = self.scorer.encode(corpus.train.words)
        self._targets = self.scorer.align(self.rows, corpus.train.targets(corpus.states))
        self._held = self.scorer.encode(corpus.validation.words)
        self._wanted = torch.from_numpy(np.concatenate(corpus.validation.targets(corpus.states)))
        self._lengths = np.array([len(row) for row in self.rows])
        self._steps = batch_count(len(self.rows), settings.batch_size)

    def batches(self, random: np.random.Generator) -> list[np.ndarray]:
        return shuffled_batches(self._lengths, self._steps, random)

    def loss(self, rows: np.ndarray) -> torch.Tensor:
        logits = self.scorer.logits([self.rows[row] for row in rows]).flatten(0, 1)
        targets, mask = pad([self._targets[row] for row in rows], logits.device)
        targets = targets.masked_fill(~mask, _PADDING).flatten()
        self._last = logits.detach(), targets
        return F.cross_entropy(logits, targets, label_smoothing=self._smoothing)

    def last_accuracy(self) -> float:
        logits, targets = self._last
        return (logits.argmax(1) == targets)[targets != _PADDING].float().mean().item()

    def validate(self) -> dict[str, float]:
        scores = self.scorer.scores_of(self._held)
        if self._tuned:  # An encoder soon grows too sure, which changes no answer.
            scores = (scores / fit_temperature(scores, self._wanted)).log_softmax(1)
        accuracy = (scores.argmax(1) == self._wanted).float().mean().item()
        return {"loss": F.nll_loss(scores, self._wanted).item(), "accuracy": accuracy}


def fit_network(corpus: Corpus, checkpoints: Checkpoints) -> tuple[WordScorer, dict[str, Any]]:
    """Train a new network, or fine-tune the one to start from."""
    task = TagTask(corpus, corpus.settings)
    frozen = [w for w in task.model.parameters() if corpus.settings.tuned or not w.requires_grad]
    source = "the model in --init-from" if corpus.start else "the content of --embeddings"
    checkpoints.identity[source] = fingerprint(np.concatenate(task.rows), *frozen)
    details = fit_task(task, corpus.settings, len(corpus.train), checkpoints)
    task.finish()
    return task.scorer, details


def _new_scorer(corpus: Corpus, settings: TrainSettings) -> NetworkScorer:
    start = corpus.start.scorer if corpus.start else None
    if isinstance(start, NetworkScorer):
        tokenizer, table = start.tokenizer, start.network.embedding.weight.detach().clone()
    else:
        texts = [" ".join(words) for words in corpus.train.words]
        tokenizer, table = load_embeddings(settings.embeddings, texts, settings.embeddings_encoding)
    shape = Shape(**{field.name: getattr(settings, field.name) for field in fields(Shape)})
    network = WordNetwork(shape, table, len(corpus.states), settings.dropout)
    _start_output(network.output, corpus)
    if isinstance(start, NetworkScorer):
        network.encoder.load_state_dict(start.network.encoder.state_dict())
    if settings.train_embeddings or settings.embeddings == RANDOM:
        network.embedding.requires_grad_()
        network.embedding.sparse = settings.optimizer == "newton-cg"
    return NetworkScorer(network, tokenizer)


def _tuned_scorer(corpus: Corpus, settings: TrainSettings) -> "TunedWordScorer":
    from newtoncg.tasks.tag.neural.tuned import TunedWordScorer  # It needs an extra.

    if corpus.start and isinstance(corpus.start.scorer, TunedWordScorer):
        scorer = corpus.start.scorer.with_outputs(len(corpus.states))
    else:
        encoder = fetch_encoder(settings, [each.text for each in corpus.train.sentences])
        scorer = TunedWordScorer.on(encoder, len(corpus.states))
    _start_output(scorer.network.output, corpus)
    return scorer


def _start_output(output: torch.nn.Linear, corpus: Corpus) -> None:
    """Start at the states' frequencies, since most words are outside any entity, or as saved."""
    targets = torch.from_numpy(np.concatenate(corpus.train.targets(corpus.states)))
    shares = (targets.bincount(minlength=len(corpus.states)) + 1) / len(targets)
    output.bias.detach().copy_(shares.log())
    if corpus.start:
        saved: Any = corpus.start.scorer
        copy_rows(saved.network.output, corpus.start.states.names, output, corpus.states.names)
