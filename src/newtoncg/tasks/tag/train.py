"""Training a tagger of any kind, from a corpus to its scores on the validation sentences."""

import logging
import time
from typing import Any

from newtoncg.tasks.report import training_record
from newtoncg.tasks.tag.corpus import Corpus
from newtoncg.tasks.tag.linear.fit import Fitted, fit_crf, fit_pretrained
from newtoncg.tasks.tag.metrics import evaluate
from newtoncg.tasks.tag.neural.learner import fit_network
from newtoncg.tasks.tag.phrases import Phrases
from newtoncg.tasks.tag.tagger import Tagger
from newtoncg.training.checkpoint import Checkpoints
from newtoncg.training.generators import generators_restored
from newtoncg.training.loop import denormals_flushed

logger = logging.getLogger(__name__)

_CONVEX = {"crf": fit_crf, "pretrained": fit_pretrained}
_REPORTED = ("rows", "f1", "baseline_f1", "precision", "recall", "accuracy")


@denormals_flushed()  # From the start, so that PyTorch's threads inherit it when they are made.
@generators_restored()
def train_tagger(corpus: Corpus, checkpoints: Checkpoints) -> tuple[Tagger, dict[str, Any]]:
    """Return a tagger, and JSON values that tell how it was made and how well it validates."""
    started, settings, rows = time.perf_counter(), corpus.settings, len(corpus.train)
    checkpoints.identity |= corpus.identity
    types = len(corpus.states.labels)
    logger.info("Training %s on %d sentences. Types of entity: %d.", settings.model, rows, types)
    if settings.convex:
        fitted = _CONVEX[settings.model](corpus, checkpoints)
    else:
        scorer, details = fit_network(corpus, checkpoints)
        fitted = Fitted(scorer, scorer, details)

    phrases, validation = Phrases.learn(corpus.train.sentences), None
    if corpus.validation is not corpus.train:
        validated = Tagger(fitted.validated, corpus.states, corpus.scheme, phrases)
        scores = evaluate(validated, corpus.validation.sentences)
        validation = {name: scores[name] for name in _REPORTED}
    if corpus.held_out and settings.convex:
        phrases = Phrases.learn(corpus.train.sentences + corpus.validation.sentences)
    tagger = Tagger(fitted.scorer, corpus.states, corpus.scheme, phrases, corpus.columns)
    return tagger, training_record(settings, rows, validation, started, fitted.details)
