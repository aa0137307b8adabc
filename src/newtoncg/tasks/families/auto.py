"""`--model auto`: training the models that fit in `--time` on one split, and keeping the best."""

import logging
import time
from collections.abc import Callable
from contextvars import copy_context
from copy import copy
from dataclasses import replace
from functools import partial
from timeit import timeit
from typing import Any

import numpy as np
import torch
from tokenizers import Tokenizer

from newtoncg.data.text.pairing import as_given, is_pair, sides
from newtoncg.data.vectors.coverage import ENGLISH_LETTERS, MULTILINGUAL, letters_a_token
from newtoncg.data.vectors.hub import ModelFiles
from newtoncg.inference.windows import windows
from newtoncg.tasks.families import text_run
from newtoncg.tasks.families.minibatch import LENT_ENCODER, epoch_count, fetch_encoder
from newtoncg.tasks.families.run import Run, Trained
from newtoncg.tasks.settings import USUAL
from newtoncg.training.checkpoint import Checkpoints
from newtoncg.training.interrupts import OutOfTime, seconds_left, stopped_after, time_limit
from newtoncg.training.timed import FEWEST_STEPS

logger = logging.getLogger(__name__)

_FROZEN, _TUNED = "pretrained", "tuned"
_COLUMNS = "name", "score", "loss", "train_seconds", "answer_ms", "megabytes", "note"
_SHARED = "optimizer", "train_rows", "cut_texts", "cached_fraction"  # Of a report.
_TIES = 0.01, 0.002  # Of the loss and of the score. Perfect scores tie whatever their losses.
_GRACE = 0.05  # The share of `--time` by which a candidate may be late.
_CLOSING_SECONDS, _BYTES_A_SECOND = 2.0, 150e6  # What is left for blending and saving.
_FEWEST_TO_JUDGE = 100  # Validation rows. With fewer, the linear models' folds tell far more.
_SAMPLE, _TIMED_TOKENS = 200, 768
_STEP_COST = 3  # A step costs at least so many forward passes.


def fit(run: Run, checkpoints: Checkpoints) -> Trained:
    """Train the model that the settings name, or under `auto` the best that there is time for."""
    if not run.settings.auto:
        return run.fit(checkpoints)
    checkpoints.identity |= run.identity
    checkpoints.load()  # It writes none, so this only refuses that of another run.
    with time_limit(run.settings.time):
        return copy_context().run(_Contest(run).decide)


class _Contest:
    """The `run` gives its `texts`, and each trained copy of it can `blend` with another."""

    def __init__(self, run: Any) -> None:
        self.run, self.quick = run, next(iter(run.settings.spec.models))
        self.singles, self.trained = dict[str, Any](), dict[str, Trained]()
        self.costs, self.warnings = dict[str, np.ndarray](), dict[str, Any]()
        self.notes = dict[str, str]()  # Why each of the others has no score.

    def decide(self) -> Trained:
        started, grace, cause = time.perf_counter(), _GRACE * self.run.settings.time, ""
        self._train(self.quick, grace, model=self.quick, tune="head")
        if seconds_left() < -grace:
            logger.warning("Even %s overran --time. Raise that, or set --limit.", self.quick)
        try:
            with stopped_after(seconds_left() + grace):
                self._try_encoder()
        except OutOfTime as error:
            cause = str(error)
        except (KeyboardInterrupt, Exception) as error:  # None may cost the models that are done.
            cause = "failed" if isinstance(error, Exception) else "interrupted"
            logger.warning("Keeping the best model so far: %s", str(error) or cause)
        self.notes = {n: self.notes.get(n, cause) for n in (_FROZEN, _TUNED) if n not in self.costs}
        return self._best(time.perf_counter() - started)

    def _try_encoder(self) -> None:
        run, quick = self.run, self.trained[self.quick].report
        if not quick["validation"] or seconds_left() < 2 * _CLOSING_SECONDS:
            raise OutOfTime("no time left" if quick["validation"] else "no rows to compare on")
        train, held = ([t for side in sides(each) for t in side if t] for each in run.texts)
        if run.settings.embeddings == USUAL["embeddings"]:  # Its weights may not be needed.
            file = ModelFiles(run.settings.embeddings).require("tokenizer.json")
            if letters_a_token(Tokenizer.from_file(str(file)), train) < ENGLISH_LETTERS:
                logger.info("The texts are not English, so the encoder is %s.", MULTILINGUAL)
                run.settings = replace(run.settings, embeddings=MULTILINGUAL)
        LENT_ENCODER.set(encoder := fetch_encoder(run.settings, train, run.pools))
        a_text, size = _seconds_a_text(encoder, train), encoder.network.get_memory_footprint()
        closing, validating = _CLOSING_SECONDS + size / _BYTES_A_SECOND, a_text * len(held)
        encoding = a_text * len({*train, *held} if is_pair(run.texts[0][0]) else train + held)
        spare = closing + validating * (not run.pools)  # A tagger encodes those rows again.
        if self._fits(_FROZEN, encoding + quick["train_seconds"] / 3 + spare):
            self._train(_FROZEN, spare, model="pretrained", tune="head")
        epochs = epoch_count(replace(run.settings, model="pretrained", tune="all"), run.train_rows)
        passes = min(FEWEST_STEPS * run.settings.batch_size / run.train_rows, epochs / 2)
        spare = closing + 2.5 * validating  # It is validated twice, in padded batches.
        if run.validation_rows < _FEWEST_TO_JUDGE and "folds" in quick:
            self.notes[_TUNED] = "too few rows to judge it on"
        elif self._fits(_TUNED, _STEP_COST * a_text * len(train) * passes + spare):
            self._train(_TUNED, spare, model="pretrained", tune="all", label_smoothing=0.0)

    def _fits(self, name: str, seconds: float) -> bool:
        if seconds > (left := seconds_left()):
            self.notes[name] = f"needs {seconds:.0f} s, and {max(left, 0):.0f} s were left"
        return name not in self.notes

    def _train(self, name: str, spare: float, **changes: Any) -> None:
        """Train a model so that `spare` seconds remain, and blend it with each one before it."""
        run = copy(self.run)
        run.settings = replace(run.settings, **changes)
        with time_limit(seconds_left() - spare):
            model, report = self._enter(name, partial(run.fit, Checkpoints()))
        parts, answering = model.to_stored()[1], _seconds_to_answer(model, run.texts[1])
        size = sum(a.nbytes for a in parts.arrays.values()) + sum(map(len, parts.files.values()))
        self.costs[name] = np.array([report["train_seconds"], 1000 * answering, size / 1e6])
        for other, earlier in self.singles.items():
            self._enter(f"{other} + {name}", partial(earlier.blend, run))
            self.costs[f"{other} + {name}"] = self.costs[other] + self.costs[name]
        self.singles[name] = run

    def _enter(self, name: str, train: Callable[[], Trained]) -> Trained:
        """Hold back the warnings that a model is poor, which matter only if it is kept."""
        text_run.logger.addFilter(hold := self.warnings.setdefault(name, []).append)
        try:
            return self.trained.setdefault(name, train())
        finally:
            text_run.logger.removeFilter(hold)

    def _best(self, seconds: float) -> Trained:
        """Compare on every row if all were cross-validated, and else on the validation rows."""
        settings, reports = self.run.settings, {n: self.trained[n].report for n in self.costs}
        key = "cross_validation" if all("folds" in r for r in reports.values()) else "validation"
        held = {name: report[key] or {} for name, report in reports.items()}
        count, figures = held[self.quick].get("rows", 0), (settings.spec.score, "loss")
        tied = _tied({n: [each.get(f) or 0 for f in figures] for n, each in held.items()}, count)
        kept = min(tied, key=lambda name: self.costs[name][1])
        for record in self.warnings[kept]:
            text_run.logger.handle(record)
        rows = []
        for name in *self.costs, *self.notes:
            values = *map(held.get(name, {}).get, figures), *self.costs.get(name, [None] * 3)
            rows.append(dict(zip(_COLUMNS, (name, *values, self.notes.get(name)), strict=True)))
        report = {name: reports[self.quick][name] for name in _SHARED} | reports[kept]
        report |= {"model": "auto", "train_seconds": seconds, "settings": settings.in_effect()}
        report |= {"kept": kept, "compared_rows": count, "candidates": rows}
        return Trained(self.trained[kept].model, report)


def _tied(figures: dict[str, list[float]], rows: int) -> list[str]:
    """Scores within a standard error of the top are too near to call, so the losses rank them."""
    top = max(score for score, _ in figures.values())
    error = (abs(top * (1 - top)) / max(rows, 1)) ** 0.5
    near = {n: (loss * (top < 1), -s) for n, (s, loss) in figures.items() if top - s <= error}
    return [n for n in near if (np.subtract(near[n], min(near.values())) < _TIES).all()]


@torch.no_grad()
def _seconds_a_text(encoder: Any, texts: list[str]) -> float:
    """Time full batches of short, middling and long rows, and scale to a sample's tokens."""
    divided = windows(encoder.tokenizer, texts[:: len(texts) // _SAMPLE + 1], True)
    rows = sorted((row[:, 0] for each in divided for row in each), key=len)
    ends = np.cumsum(list(map(len, rows)))
    typical = [rows[n] for n in ends.searchsorted(ends[-1] * np.r_[1, 3, 5] / 6)]
    batches = [row for row in typical for _ in range(max(_TIMED_TOKENS // len(row), 1))]
    list(encoder.states(typical[:1]))  # The first call sets things up.
    seconds = timeit(lambda: [states[-1].cpu() for _, states in encoder.states(batches)], number=1)
    return seconds / sum(map(len, batches)) * ends[-1] / len(divided)


def _seconds_to_answer(model: Any, texts: list[str]) -> float:
    """Time one text of middling length, and again if that is quick."""
    answer = partial(model.predict, as_given([sorted(texts, key=len)[len(texts) // 2]]))
    first = timeit(answer, number=1)
    return min(timeit(answer, number=1) for _ in range(3)) if first < 0.3 else first
