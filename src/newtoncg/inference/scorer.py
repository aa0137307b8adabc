"""What every kind of classifier provides, so that one format stores them all."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, Protocol, Self

import torch


@dataclass(frozen=True)
class Parts:
    """A scorer taken apart into JSON values, tensors and named files such as a tokenizer."""

    config: dict[str, Any]
    tensors: dict[str, torch.Tensor]
    files: dict[str, bytes] = field(default_factory=dict)


class Scorer(Protocol):
    """Maps raw texts to one logit a class."""

    kind: ClassVar[str]

    def logits(self, texts: Sequence[str]) -> torch.Tensor:
        """Return (texts, classes) on the CPU, in input order. An empty text gets a row too."""
        ...

    def to_parts(self) -> Parts:
        """Return all that `from_parts` needs, so that no network is."""
        ...

    @classmethod
    def from_parts(cls, parts: Parts, device: torch.device) -> Self:
        """Rebuild the scorer."""
        ...
