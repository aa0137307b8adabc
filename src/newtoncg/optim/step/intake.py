"""How a step's gradient enters the moments. Nothing here waits for the device."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from newtoncg.optim.devices import skips_on_device
from newtoncg.optim.step.constants import CONSTANTS
from newtoncg.optim.step.entries import Entry, lengths
from newtoncg.optim.step.progress import Progress


@dataclass(frozen=True)
class Intake:
    """
    Attributes:
        norm: The gradient's length.
        usual_norm: The running mean of that, with this one taken in.
        scale: The factor on the gradient, or 0 if it is not finite.
        finite: 1 or 0. With 0 the moments and weights stay as they are.
        unless: The opposite, for a kernel that can read it.
        momentum: The decay of the gradient's running mean.
        floor: M's least entry.
    """

    norm: Tensor
    usual_norm: Tensor
    scale: Tensor
    finite: Tensor
    unless: Tensor | None
    momentum: float
    floor: float


def intake_of(entries: Sequence[Entry], progress: Progress, momentum: float) -> Intake:
    """Divide by the usual length, so that neither a loss's scale nor one wild batch counts."""
    gradients = [entry.gradient for entry in entries]
    each = lengths(gradients)
    norm = plain_norm = torch.linalg.vector_norm(each)
    if progress.head_share != 1:
        for index, entry in enumerate(entries):
            if entry.state.get("head"):
                each[index].mul_(progress.head_share)
        norm = torch.linalg.vector_norm(each)
    finite, spread = norm < torch.inf, CONSTANTS.gradient_spread
    before = norm.nan_to_num(0, 0) if progress.usual_norm is None else progress.usual_norm.to(norm)
    usual = before.clamp(norm / spread, norm * spread)
    size = max(sum(map(Tensor.numel, gradients)), 1)
    return Intake(
        norm=plain_norm,
        usual_norm=usual.lerp(norm, 0.1).where(finite, before),
        scale=(progress.unit / usual).nan_to_num_(0, 0, 0),
        finite=finite.to(norm.dtype),
        unless=(~finite).float() if skips_on_device(norm.device) else None,
        momentum=momentum,
        floor=CONSTANTS.floor * progress.unit / size**0.5 / max(progress.head_share, 1),
    )
