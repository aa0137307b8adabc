"""A corpus and an encoder-decoder, as the training loop takes them."""

from dataclasses import fields

import numpy as np
import torch
import torch.nn.functional as F

from newtoncg.data.text.batches import shuffled_batches
from newtoncg.inference.device import pick_device
from newtoncg.inference.likelihood import PADDING, pair_figures, pair_logits
from newtoncg.models.translation.network import EncoderDecoder, Shape
from newtoncg.tasks.families.minibatch import batch_count
from newtoncg.tasks.settings import TrainSettings
from newtoncg.tasks.translate.corpus import Corpus


class TranslateTask:
    """A new network and what it should learn. One seed gives every optimizer the same start."""

    def __init__(self, corpus: Corpus, settings: TrainSettings) -> None:
        self.corpus = corpus
        self.model = _new_network(corpus, settings).to(pick_device(settings.device))
        self.label_smoothing = settings.label_smoothing
        sources, targets = corpus.train.lengths()
        # Batching by the relatively longer side leaves little padding on either.
        self.lengths = np.maximum(sources * targets.mean() / sources.mean(), targets)
        self._steps = batch_count(len(corpus.train), settings.batch_size)

    def batches(self, random: np.random.Generator) -> list[np.ndarray]:
        return shuffled_batches(self.lengths, self._steps, random)

    def loss(self, rows: np.ndarray) -> torch.Tensor:
        sources = [self.corpus.train.source_ids[row] for row in rows]
        targets = [self.corpus.train.target_ids[row] for row in rows]
        logits, wanted = pair_logits(self.model, sources, targets)
        self._last = logits.detach(), wanted
        return F.cross_entropy(logits, wanted, label_smoothing=self.label_smoothing)

    def last_accuracy(self) -> float:
        logits, wanted = self._last
        return (logits.max(1).indices == wanted)[wanted != PADDING].float().mean().item()

    def validate(self) -> dict[str, float]:
        part = self.corpus.validation
        return pair_figures(self.model, part.source_ids, part.target_ids)


def _new_network(corpus: Corpus, settings: TrainSettings) -> EncoderDecoder:
    """Start the output at the targets' frequencies, since half the table is source words."""
    torch.manual_seed(settings.seed)
    shape = Shape(**{field.name: getattr(settings, field.name) for field in fields(Shape)})
    tokens = corpus.tokenizer.get_vocab_size()
    network = EncoderDecoder(shape, tokens, settings.dropout)
    if corpus.start:
        network.load_state_dict(corpus.start.state_dict())
        return network
    counts = torch.from_numpy(np.concatenate(corpus.train.target_ids)).bincount(minlength=tokens)
    network.bias.detach().copy_((counts + 1).log())
    return network
