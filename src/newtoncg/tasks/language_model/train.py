"""Training a language model, from a corpus to its scores on the validation text."""

import logging
import time
from dataclasses import asdict
from typing import Any

from newtoncg.tasks.families.minibatch import fit_task
from newtoncg.tasks.language_model.corpus import Corpus
from newtoncg.tasks.language_model.learner import NextTokenTask
from newtoncg.tasks.language_model.scoring import score
from newtoncg.tasks.language_model.writer import Writer
from newtoncg.tasks.report import training_record
from newtoncg.training.checkpoint import Checkpoints
from newtoncg.training.generators import generators_restored
from newtoncg.training.loop import denormals_flushed

logger = logging.getLogger(__name__)


@denormals_flushed()  # From the start, so that PyTorch's threads inherit it when they are made.
@generators_restored()
def train_writer(corpus: Corpus, checkpoints: Checkpoints) -> tuple[Writer, dict[str, Any]]:
    """Return a model, and JSON values that tell how it was made and how well it validates."""
    started, settings, tokens = time.perf_counter(), corpus.settings, corpus.train.tokens
    checkpoints.identity |= corpus.identity
    subwords = corpus.tokenizer.get_vocab_size()
    logger.info("Training %s on %d tokens with %d subwords.", settings.model, tokens, subwords)
    task = NextTokenTask(corpus, settings)
    details: dict[str, Any] = {"train_tokens": tokens, "subwords": subwords}
    validated = corpus.validation is not corpus.train
    if corpus.start and validated:
        before = details["validation_before"] = task.validate()
        logger.info("Before training: %(bits_per_byte).3f bits a byte, loss %(loss).4f", before)
    details |= fit_task(task, corpus.plan, corpus.rows, checkpoints)
    task.finish()
    window = corpus.start.window if corpus.start else corpus.window
    writer = Writer(task.model.eval(), corpus.tokenizer, corpus.end, window, corpus.columns)
    validation = asdict(score(task.model, corpus.validation, window)) if validated else None
    return writer, training_record(settings, corpus.rows, validation, started, details)
