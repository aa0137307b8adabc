"""Tuning an encoder against the other texts of each batch, and keeping it only if that helps."""

import logging
from collections import defaultdict
from copy import deepcopy
from dataclasses import replace
from itertools import chain

import numpy as np
import torch

from newtoncg.data.corpora.matches import read_matches
from newtoncg.data.corpora.split import among, plain, sample, split_matches
from newtoncg.errors import InputError
from newtoncg.tasks.embed.embedder import SCALE, Embedder
from newtoncg.tasks.families.minibatch import Learner
from newtoncg.tasks.families.run import Run, Trained
from newtoncg.tasks.searching import open_encoder
from newtoncg.tasks.settings import TrainSettings
from newtoncg.tasks.spec import Data
from newtoncg.training.checkpoint import Checkpoints, fingerprint

logger = logging.getLogger(__name__)


class EmbedRun(Run):
    def __init__(self, data: Data, settings: TrainSettings) -> None:
        super().__init__(settings)
        settings, rows = self.settings, read_matches(data.source, data.options, data.target)
        rows = rows.select(sample(len(rows), settings.limit, settings.seed))
        if not settings.tuned or settings.batch_size < 2:
            raise InputError("An encoder needs --tune lora or all, and a --batch-size over 1.")
        if len({*map(plain, chain(*rows.labels))}) < 2:
            raise InputError(f"{rows.source}: at least two different texts are needed to learn.")
        if isinstance(share := settings.validation, float):
            self.rows, self.held = split_matches(rows, share, settings.seed)
        else:
            options = replace(data.options, trained_on=rows.columns)
            target = settings.validation_target, "--validation-target"
            self.rows, self.held = rows, read_matches(share, options, *target)
        self.warn_of_split(bool(self.held), sum(among(self.held.texts, self.rows.texts)))
        self.train_rows, self.validation_rows = len(self.rows), len(self.held or self.rows)
        self.identity["the data"] = fingerprint([(x.texts, x.labels) for x in (rows, self.held)])
        source, most = settings.embeddings, settings.max_length
        start = self.start or Embedder(open_encoder(source, "cpu", rows.texts, most))
        self.start = replace(start, columns=rows.columns)

    @property
    def epochs(self) -> int:
        usual = round(self.settings.spec.examples_a_run / self.train_rows)
        return self.settings.epochs or min(max(usual, 1), 10)

    def learner(self, settings: TrainSettings) -> "EmbedLearner":
        return EmbedLearner(self, settings)

    def train(self, checkpoints: Checkpoints) -> Trained:
        """To be kept, tuning must beat the start, and chance by two standard errors."""
        before = (task := self.make()).validate()
        details = self.fit_network(task, checkpoints)
        after = details["history"][details["best_epoch"] - 1]["validation"]
        luck = 1 / np.arange(1, after["texts"] + 1)
        sure = after["mrr"] >= min(float(luck.mean() + 2 * luck.std() / after["rows"] ** 0.5), 1)
        if not (kept := sure and (after["mrr"], -after["loss"]) > (before["mrr"], -before["loss"])):
            logger.warning("Tuning did not help beyond chance, so the starting encoder is kept.")
        details |= {"before": before, "after": after, "tuning_helped": kept}
        details["validation"] = (after if kept else before) if self.held else None
        return Trained(task.embedder if kept else self.start, details)


class EmbedLearner(Learner):
    """Each query picks its text from those of the batch, and from one wrong text of each row."""

    def __init__(self, run: EmbedRun, settings: TrainSettings) -> None:
        self.embedder = model = deepcopy(run.start)
        rows, self._held, tokens = run.rows, run.held or run.rows, model.sentences.tokens
        network = torch.nn.ModuleDict({"inner": model.sentences.encoder.network})
        super().__init__(network, [ids for (ids,) in tokens(rows.texts, "query", False)], settings)
        texts = {plain(text): text for text in chain(*rows.labels)}
        self._ids = dict(zip(texts, tokens([*texts.values()], "document", False), strict=True))
        self._keys = [[*map(plain, (q, *t))] for q, t in zip(rows.texts, rows.labels, strict=True)]
        self._matching = defaultdict(set)
        for query, text, *_ in self._keys:
            self._matching[query].add(text)
        self.lengths = np.ones(len(rows))  # Batches by length would always hold the same rivals.

    def loss(self, rows: np.ndarray) -> torch.Tensor:
        """A row is spared the texts of rows that share one with it, and all that fit its query."""
        keys, draw = [self._keys[row] for row in rows], int(torch.randint(2**31, ()))
        keys = [[q, t, *wrong[draw % max(len(wrong), 1) :][:1]] for q, t, *wrong in keys]
        texts, spared = list(dict.fromkeys(text for own in keys for text in own[1:])), []
        for query, right, *wrong in keys:
            related = {*chain(*(own for own in keys if {query, right, *wrong} & {*own}))}
            related = (related - {*wrong} | self._matching[query]) - {right}
            spared.append([text in related for text in texts])
        self.model.eval()  # So few epochs leave dropout little to prevent.
        queries = self.embedder.sentences.pooled([self.rows[row] for row in rows], "query")
        vectors = self.embedder.sentences.pooled([self._ids[text][0] for text in texts], "document")
        logits = (SCALE * queries @ vectors.T).masked_fill(torch.tensor(spared), -2 * SCALE)
        wanted = torch.tensor([texts.index(own[1]) for own in keys])
        fitting = wanted[:, None] == wanted  # (texts, queries): each text picks its queries too.
        back = logits.T[wanted].log_softmax(1).masked_fill(~fitting, -torch.inf).logsumexp(1)
        return (self.token_loss(logits, wanted) - back.mean()) / 2

    def validate(self) -> dict[str, float]:
        return self.embedder.figures(self._held)
