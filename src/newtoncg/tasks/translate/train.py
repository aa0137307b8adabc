"""Training a translator, from files of pairs to its scores on the validation pairs."""

import logging
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import torch

from newtoncg.data.corpora.pairs import Pairs
from newtoncg.data.text.pairing import join_pair
from newtoncg.data.text.subwords import encode, train_subwords
from newtoncg.errors import InputError
from newtoncg.inference.likelihood import pair_figures, pair_logits
from newtoncg.models.translation.network import EncoderDecoder, Shape
from newtoncg.storage.model_folder import read_manifest
from newtoncg.tasks.families.minibatch import Learner
from newtoncg.tasks.families.run import Run, Trained
from newtoncg.tasks.respond.options import KIND
from newtoncg.tasks.settings import TrainSettings
from newtoncg.tasks.spec import Data
from newtoncg.tasks.translate.bleu import validation_scores
from newtoncg.tasks.translate.reading import read_both
from newtoncg.tasks.translate.translator import Translator
from newtoncg.training.checkpoint import Checkpoints, fingerprint

logger = logging.getLogger(__name__)


class Encoded(NamedTuple):
    """Pairs to train or to validate on, as texts and as ids."""

    sources: Sequence[str] = ()
    targets: Sequence[str] = ()
    source_ids: Sequence[np.ndarray] = ()
    target_ids: Sequence[np.ndarray] = ()

    def lengths(self) -> np.ndarray:
        """Return the tokens in each source and in each target, as (2, pairs)."""
        return np.array([list(map(len, ids)) for ids in (self.source_ids, self.target_ids)])


def translate_run(data: Data, settings: TrainSettings) -> Run:
    """A saved model decides which kind is trained, as `--model` does without one."""
    tuned = settings.model == "pretrained"
    if settings.init_from:
        tuned = read_manifest(settings.init_from.expanduser()).get("kind") == KIND
    if not tuned:
        return TranslateRun(data, settings)
    from newtoncg.tasks.translate.pretrained import TunedTranslateRun  # It needs an extra.

    return TunedTranslateRun(data, settings)


class TranslateRun(Run):
    """The vocabulary is learnt from the training pairs alone."""

    def __init__(self, data: Data, settings: TrainSettings) -> None:
        super().__init__(settings)
        pairs, given = read_both(data, settings)
        texts = list(map(join_pair, pairs.sources, pairs.targets))
        others = list(map(join_pair, given.sources, given.targets))
        kept, held, bridges = map(pairs.select, self.split(texts, [None] * len(texts), others))
        held, texts, self.columns = given or held, kept.sources + kept.targets, pairs.columns
        size = settings.vocabulary
        self.tokenizer = self.start.tokenizer if self.start else train_subwords(texts, size)
        self.training, validation = self._encode(kept), self._encode(held)
        self.validation = validation if validation.sources else self.training
        self.train_rows = len(self.training.sources)
        self.validation_rows = len(self.validation.sources)
        limit = f"a side of more than {self.settings.max_length} tokens"
        if not self.train_rows:
            raise InputError(
                f"{pairs.name}: every pair has {limit}. Give sentences, or raise --max-length."
            )
        if too_long := len(kept) + len(held) - self.train_rows - len(validation.sources):
            logger.warning("Skipped %d pairs with %s (see --max-length).", too_long, limit)
        self.skipped = len(pairs.skipped) + len(given.skipped) + len(bridges) + too_long
        for name, side in ("training", self.training), ("validation", self.validation):
            self.identity[f"the {name} data"] = fingerprint(side.sources, side.targets)
        if self.start:
            weights = self.start.network.state_dict().values()
            self.identity["the model in --init-from"] = fingerprint(*weights)

    def _encode(self, pairs: Pairs) -> Encoded:
        """Leave out pairs with a long side: cut short, it would match the other no more."""
        texts, most = (pairs.sources, pairs.targets), self.settings.max_length
        ids = (encode(self.tokenizer, side, most + 1) for side in texts)
        rows: Any = zip(*texts, *ids, strict=True)
        fitting = (row for row in rows if max(map(len, row[2:])) - 1 <= most)
        return Encoded(*zip(*fitting, strict=True))

    def learner(self, settings: TrainSettings) -> "TranslateLearner":
        """Start the output at the targets' frequencies, since half the subwords never occur."""
        tokens = self.tokenizer.get_vocab_size()
        network = EncoderDecoder(settings.shape(Shape), tokens, settings.dropout)
        counts = np.bincount(np.concatenate(self.training.target_ids), minlength=tokens)
        network.bias.detach().copy_(torch.from_numpy(counts + 1).log())
        if self.start:
            network.load_state_dict(self.start.network.state_dict())
        return TranslateLearner(network, self, settings)

    def translator(self, network: EncoderDecoder) -> Translator:
        """Let the network write targets as long as the data has, short of its few broken pairs."""
        sources, targets = self.training.lengths()
        stretch = float(np.quantile(targets / sources, 0.999))
        return Translator(network, self.tokenizer, stretch, self.columns)

    def train(self, checkpoints: Checkpoints) -> Trained:
        details = self.fit_network(task := self.make(), checkpoints)
        translator, validation = self.translator(task.model), None
        if self.validation is not self.training:
            validation = validation_scores(translator, *self.validation[:2])
        return Trained(translator, {"validation": validation, "skipped": self.skipped, **details})


class TranslateLearner(Learner):
    def __init__(self, network: EncoderDecoder, run: TranslateRun, settings: TrainSettings) -> None:
        super().__init__(network, run.training.source_ids, settings)
        self._targets, self._held = run.training.target_ids, run.validation
        sources, targets = run.training.lengths()
        # Batching by the relatively longer side leaves little padding on either.
        self.lengths = np.maximum(sources * targets.mean() / sources.mean(), targets)

    def loss(self, rows: np.ndarray) -> torch.Tensor:
        sides = ([side[row] for row in rows] for side in (self.rows, self._targets))
        return self.token_loss(*pair_logits(self.model, *sides))

    def validate(self) -> dict[str, float]:
        return pair_figures(self.model, self._held.source_ids, self._held.target_ids)
