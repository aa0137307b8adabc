"""A corpus and a network that scores words, as the training loop takes them."""

from functools import partial
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F

from newtoncg.data.tagged.states import States
from newtoncg.data.text.batches import pad
from newtoncg.inference.calibration import fit_temperature
from newtoncg.inference.likelihood import PADDING
from newtoncg.models.word_network import Shape, WordNetwork
from newtoncg.tasks.families.minibatch import Learner, copy_rows, embedded_network, fetch_encoder
from newtoncg.tasks.settings import TrainSettings
from newtoncg.tasks.tag.corpus import Corpus
from newtoncg.tasks.tag.neural.scorer import FIRST, NetworkScorer


class TagLearner(Learner):
    """The head starts at the states' frequencies, since most words are outside any entity."""

    def __init__(
        self,
        train: Corpus,
        validation: Corpus,
        states: States,
        settings: TrainSettings,
        start: Any,
        straightens: bool = True,
    ) -> None:
        self.scorer = scorer = _scorer(train, len(states), settings, start and start.scorer)
        if settings.tuned:
            self.scorer = scorer = scorer.word_by_word(straightens)
        targets, head = train.targets(states), scorer.network.output
        counts = torch.from_numpy(targets).bincount(minlength=len(states))
        head.bias.detach().copy_(((counts + 1) / len(targets)).log())
        if start:
            copy_rows(start.scorer.network.output, start.states.names, head, states.names)
        super().__init__(scorer.network, scorer.encode(train.words), settings)
        places = scorer.places(np.concatenate(self.rows))
        targets = targets[(places == FIRST).cumsum() - 1]
        targets = np.choose(places, [-1, targets, states.inside()[targets]])
        self._targets = np.split(targets, self.lengths.cumsum()[:-1])
        self._held = scorer.encode(validation.words)
        self._wanted = torch.from_numpy(validation.targets(states))

    def loss(self, rows: np.ndarray) -> torch.Tensor:
        logits = self.scorer.logits([self.rows[row] for row in rows]).flatten(0, 1)
        targets, mask = pad([self._targets[row] for row in rows], self.device)
        return self.token_loss(logits, targets.masked_fill(~mask, PADDING).flatten())

    def validate(self) -> dict[str, float]:
        scores = self.scorer.scores_of(self._held)
        if self.settings.tuned:  # An encoder soon grows too sure, which changes no answer.
            scores = (scores / fit_temperature(scores, self._wanted)).log_softmax(1)
        accuracy = (scores.argmax(1) == self._wanted).float().mean().item()
        return {"loss": F.nll_loss(scores, self._wanted).item(), "accuracy": accuracy}


def _scorer(train: Corpus, outputs: int, settings: TrainSettings, saved: Any) -> Any:
    """Return a scorer with a new head."""
    texts = [" ".join(words) for words in train.words]
    if not settings.tuned:
        shape = settings.shape(Shape)
        build = partial(WordNetwork, shape, outputs=outputs, dropout=settings.dropout)
        return NetworkScorer(*embedded_network(build, settings, texts, saved))
    from newtoncg.tasks.tag.neural.tuned import TunedWordScorer  # It needs an extra.

    if saved:
        return saved.with_outputs(outputs)
    return TunedWordScorer.on(fetch_encoder(settings, texts), outputs)
