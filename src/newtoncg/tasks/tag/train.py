"""Training a tagger of any kind, from a file to its scores on the validation sentences."""

from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from newtoncg.data.tagged.reading import read_tagged
from newtoncg.data.tagged.sentences import Sentence
from newtoncg.data.tagged.states import States
from newtoncg.errors import InputError
from newtoncg.inference.calibration import fit_platt
from newtoncg.tasks.families.run import Run, Trained
from newtoncg.tasks.settings import TrainSettings
from newtoncg.tasks.spec import Data
from newtoncg.tasks.tag.corpus import Corpus
from newtoncg.tasks.tag.linear.fit import fit_crf
from newtoncg.tasks.tag.metrics import evaluate
from newtoncg.tasks.tag.neural.learner import TagLearner
from newtoncg.tasks.tag.phrases import Phrases
from newtoncg.tasks.tag.scorers import Remembered, WordBlend
from newtoncg.tasks.tag.tagger import Tagger
from newtoncg.training.checkpoint import Checkpoints, fingerprint

_PASSAGE = 20  # Sentences that are held out together, in a file of 100 times as many.
_REPORTED = ("rows", "f1", "baseline_f1", "precision", "recall", "accuracy")


class TagRun(Run):
    """Passages are held out, since neighbours repeat their entities and would flatter the model.

    `final` holds the sentences that a last fit may learn from: the training ones come first.
    """

    pools = False  # It reads an encoder's vector for each word.

    def __init__(self, data: Data, settings: TrainSettings) -> None:
        super().__init__(settings)
        known = self.start.scheme if self.start else ""
        self.file = read_tagged(Path(data.source), data.options, known)
        options, scheme = replace(data.options, trained_on=self.file.columns), self.file.scheme
        more = (read_tagged(Path(source), options, scheme).sentences for source in data.more)
        self._read = {"the training data": list(chain(self.file.sentences, *more))}
        if file := settings.validation_file:
            self._read["--validation"] = read_tagged(file, options, scheme).sentences
        read = {name: [s.straightened() for s in each] for name, each in self._read.items()}
        self._divide(read, straightened=True)

    def _divide(self, read: dict[str, list[Sentence]], *, straightened: bool) -> None:
        settings, self._straightens = self.settings, straightened
        self.identity |= _fingerprints(read)
        sentences, given = read["the training data"], read.get("--validation", [])
        types = [tuple(span.label for span in each.spans) for each in sentences]
        passage = min(max(min(len(types), settings.limit or len(types)) // 100, 1), _PASSAGE)
        sides = self.split([s.text for s in sentences], types, [s.text for s in given], passage)
        kept, held = ([sentences[row] for row in side] for side in sides[:2])
        self.training, self.final = Corpus(kept), Corpus(kept + held)
        self.validation = Corpus(given or held) or self.training
        if not any(self.training.spans):
            raise InputError(
                f"{self.file.source}: no sentence has an entity, so there is nothing to learn. "
                f"Check --label-column{' and --limit' if settings.limit else ''}."
            )
        names = self.start.states.names if self.start else ()
        self.states = States.learn(chain(*self.final.spans), names, long=self.settings.tuned)

    def learner(self, settings: TrainSettings) -> TagLearner:
        corpora, start = (self.training, self.validation), self.start
        return TagLearner(*corpora, self.states, settings, start, straightens=self._straightens)

    def fit(self, checkpoints: Checkpoints) -> Trained:
        """A checkpoint that tells curly quotes from straight ones goes on as it began."""
        curly = _fingerprints(self._read)
        if not curly.items() <= self.identity.items() and checkpoints.made_under(curly):
            self._divide(self._read, straightened=False)
        return super().fit(checkpoints)

    @property
    def texts(self) -> tuple[list[str], list[str]]:
        train, held = self.training.sentences, self.validation.sentences
        return [each.text for each in train], [each.text for each in held]

    def train(self, checkpoints: Checkpoints) -> Trained:
        if self.settings.convex:
            corpora = self.training, self.validation, self.final
            scorer, validated, details = fit_crf(*corpora, self.states, self.settings, checkpoints)
        else:
            details = self.fit_network(task := self.make(), checkpoints)
            scorer = validated = task.scorer
        self.scorer, self.held = scorer, Remembered(validated, self.validation.words)
        return self._measured(scorer, self.held, details)

    def blend(self, other: "TagRun") -> Trained:
        """Average its model with another's. Both score in log-odds, so no weight is fitted."""
        both = [self.scorer, other.scorer], [self.held, other.held]
        kept, held = (WordBlend(each, [0.5, 0.5]) for each in both)
        return self._measured(kept, held, {})

    def _measured(self, scorer: Any, held: Any, details: dict[str, Any]) -> Trained:
        """`held` stands for the scorer as it was before it saw any validation sentence."""
        phrases, validation = Phrases.learn(self.training.sentences), None
        tagger = Tagger(held, self.states, self.file.scheme, phrases, self.file.columns)
        tagger = replace(tagger, straightens=self._straightens)
        if self.validation is not self.training:
            scores = evaluate(tagger, sentences := self.validation.sentences)
            validation, found = {name: scores[name] for name in _REPORTED}, tagger.weigh(sentences)
            right = [n in s.spans for s, each in zip(sentences, found, strict=True) for n in each]
            log_odds = [value for each in found for value in each.values()]
            tagger = replace(tagger, calibration=fit_platt(np.array(log_odds), np.array(right)))
        if self.settings.convex:
            tagger = replace(tagger, phrases=Phrases.learn(self.final.sentences))
        return Trained(replace(tagger, scorer=scorer), {"validation": validation, **details})


def _fingerprints(read: dict[str, list[Sentence]]) -> dict[str, Any]:
    return {name: fingerprint([s[:2] for s in sentences]) for name, sentences in read.items()}
