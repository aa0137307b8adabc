"""Training a translator, from a corpus to its scores on the validation pairs."""

import logging
import time
from typing import Any

import numpy as np

from newtoncg.models.translation.network import EncoderDecoder
from newtoncg.tasks.families.minibatch import fit_task
from newtoncg.tasks.report import training_record
from newtoncg.tasks.translate.bleu import score
from newtoncg.tasks.translate.corpus import Corpus
from newtoncg.tasks.translate.learner import TranslateTask
from newtoncg.tasks.translate.translator import Translator
from newtoncg.training.checkpoint import Checkpoints
from newtoncg.training.generators import generators_restored
from newtoncg.training.loop import denormals_flushed

logger = logging.getLogger(__name__)


@denormals_flushed()  # From the start, so that PyTorch's threads inherit it when they are made.
@generators_restored()
def train_translator(corpus: Corpus, checkpoints: Checkpoints) -> tuple[Translator, dict[str, Any]]:
    """Return a translator, and JSON values that tell how it was made and how well it validates."""
    started, settings, rows = time.perf_counter(), corpus.settings, len(corpus.train)
    checkpoints.identity |= corpus.identity
    subwords = corpus.tokenizer.get_vocab_size()
    logger.info("Training %s on %d pairs with %d subwords.", settings.model, rows, subwords)
    task = TranslateTask(corpus, settings)
    details = fit_task(task, settings, rows, checkpoints)
    translator = as_translator(task.model, corpus)
    details["skipped"] = corpus.skipped
    validation = _validate(translator, corpus)
    return translator, training_record(settings, rows, validation, started, details)


def as_translator(network: EncoderDecoder, corpus: Corpus) -> Translator:
    """Let the network write targets as long as the corpus has, short of its few broken pairs."""
    sources, targets = corpus.train.lengths()
    stretch = float(np.quantile(targets / sources, 0.999))
    return Translator(network, corpus.tokenizer, stretch, corpus.columns)


def _validate(translator: Translator, corpus: Corpus) -> dict[str, float] | None:
    if corpus.validation is corpus.train:
        return None
    logger.info("Translating the %d validation pairs.", len(corpus.validation))
    scores = score(translator, corpus.validation.sources, corpus.validation.targets)
    return {"rows": scores.rows, "loss": scores.loss, "bleu": scores.bleu, "chrf": scores.chrf}
