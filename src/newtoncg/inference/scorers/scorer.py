"""What every kind of scorer provides, so that any task can use and store them all."""

from collections.abc import Sequence
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Protocol, Self

import numpy as np

from newtoncg.inference.scorers.arrays import ArrayScorer
from newtoncg.storage.model_folder import Parts

if TYPE_CHECKING:
    import torch

# By name, so that opening one kind does not import the libraries of the others.
KINDS = {
    "neural": "newtoncg.inference.scorers.neural:NeuralScorer",
    "ngram": "newtoncg.inference.scorers.ngram:NgramScorer",
    "pretrained": "newtoncg.inference.scorers.pretrained:PretrainedScorer",
    "neural-pair": "newtoncg.inference.scorers.neural:NeuralPairScorer",
    "ngram-sparse": "newtoncg.inference.scorers.ngram:NgramScorer",
    "ngram-pair": "newtoncg.inference.scorers.ngram_pairs:NgramPairScorer",
    "ngram-sparse-pair": "newtoncg.inference.scorers.ngram_pairs:NgramPairScorer",
    "pretrained-pair": "newtoncg.inference.scorers.pretrained:PretrainedPairScorer",
    "tuned": "newtoncg.inference.scorers.tuned:TunedScorer",
    "tuned-pair": "newtoncg.inference.scorers.tuned:TunedPairScorer",
    "gpt": "newtoncg.inference.scorers.gpt:GptScorer",
    "gpt-pair": "newtoncg.inference.scorers.gpt:GptPairScorer",
    "blend": "newtoncg.inference.scorers.blend:BlendScorer",
    "blend-pair": "newtoncg.inference.scorers.blend:BlendScorer",
    "onnx": "newtoncg.inference.scorers.onnx:OnnxScorer",
    "onnx-pair": "newtoncg.inference.scorers.onnx:OnnxPairScorer",
}


class Scorer(Protocol):
    """Maps each raw text to a row of scores."""

    @property
    def kind(self) -> str: ...

    def logits(self, texts: Sequence[str]) -> "torch.Tensor":
        """Return (texts, scores) on the CPU, in input order. An empty text gets a row too."""

    def to_parts(self) -> Parts:
        """Return all that `from_parts` needs, so that no network is."""

    @classmethod
    def from_parts(cls, parts: Parts, device: str) -> Self:
        """Rebuild the scorer. `device` is as in `--device`."""


def scores_of(scorer: Scorer, texts: Sequence[str]) -> np.ndarray:
    """Return the logits in float64. PyTorch is loaded only for a scorer that needs it."""
    if isinstance(scorer, ArrayScorer):
        return scorer.scores(texts).astype(np.float64)
    return scorer.logits(texts).detach().double().numpy()


def takes_pairs(scorer: Scorer) -> bool:
    return scorer.kind.endswith("-pair")


def restore_scorer(kind: str, parts: Parts, device: str) -> Scorer:
    """Rebuild a scorer of one of the `KINDS`."""
    return resolve_name(KINDS[kind]).from_parts(parts, device)
