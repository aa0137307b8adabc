"""How long a step is: a size from each tensor's role and weights, times a factor from the run."""

from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch import Tensor

from newtoncg.optim.step import constants as K
from newtoncg.optim.step import shards
from newtoncg.optim.step.entries import Entry


def renew(entries: Sequence[Entry], scale: Tensor) -> None:
    """Sizes are read from the weights in the steps that refresh the bases."""
    for entry in entries:
        if entry.state["step"] + 1 >= entry.state["refresh"]:
            entry.state["size"] = _size(entry, entries, scale)


def _size(entry: Entry, entries: Sequence[Entry], scale: Tensor) -> float:
    """The root mean square of a matrix's step, or else Adam's rate."""
    state, role, root = entry.state, entry.state["role"], entry.state["inputs"] ** 0.5
    share = K.PRETRAINED_SHARE if state["pretrained"] else 1.0
    if role == "vector":
        # A lone gate or temperature counts as a short vector. A head's bias has its own control.
        return (
            K.VECTOR_STEP / max(entry.param.numel(), 1 if state["in_head"] else 16) ** 0.5 * share
        )
    weights = max(_mean_square(entry, entry.read(entry.param)) ** 0.5, K.SMALL_WEIGHT)
    if role == "embedding":
        # If all its rows move in every step it may be the head too, whose changes add up in logits.
        rare = not state["pretrained"] and (
            entry.rows is not None or _mean_square(entry, 1.0 * ~entry.gradient.any(1))
        )
        tied = K.TIED_STEP / max(state["inputs"], K.BLOCK / 4)
        return K.EMBEDDING_STEP * weights**0.5 if rare else tied * share**2
    if role == "adapter":  # Its factors' own sizes say nothing, since one starts at zero.
        return K.MATRIX_STEP * K.PRETRAINED_SHARE**0.5 / root
    if role == "head" and not state["pretrained"]:
        weights = max(weights * root, 1.0)
    # No basis spans two blocks, so beyond one a new matrix's changes add up as they do under Adam.
    wide = 1.0 if state["pretrained"] else min(K.BLOCK**0.5 / root, 1)
    size = K.MATRIX_STEP * weights**0.5 * share * wide
    if state["frozen_inputs"] and not state["pretrained"]:
        step = K.FROZEN_INPUT_STEP / (1 if role == "head" else 2)
        size = max(size, step / _input_scale(entry, entries, scale))
    return size / root


def present(state: Mapping[str, Any]) -> float:
    """A new matrix warms up while its bases form. Long first steps would drown its inputs."""
    warms = state["role"] == "matrix" and not state["pretrained"]
    return state["size"] * (min(state["step"] / K.REFRESH, 1) if warms else 1)


def control(state: Mapping[str, Any]) -> str:
    """Which of the run's factors acts on a tensor."""
    return "pretrained" if state["pretrained"] else "head" if state["in_head"] else "new"


def factors(run: Mapping[str, Any]) -> dict[str, Tensor]:
    """Steps shrink with a gradient that vanishes, or a perfect fit would grow ever more sure."""
    new = (K.CONVERGED * run["usual_norm"] / run["peak_norm"]).nan_to_num(1).clamp(max=1)
    return {"new": new, **{kind: new * run[f"{kind}_factor"] for kind in ("head", "pretrained")}}


def adapt(
    run: dict[str, Any], cosines: Mapping[str, list[Tensor]], shrinking: Tensor, usable: Tensor
) -> None:
    """Lengthen steps while new gradients agree with the momentum, and shorten them while not."""
    for kind, values in cosines.items():
        cosine, old = torch.cat(values).nanmean(), run[f"{kind}_factor"]
        if kind == "pretrained":  # A model that keeps its head must also keep what it knows.
            most = K.UNDER_NEW_HEAD if "head" in cosines else 1
            new = (old * (K.SLOW_START * cosine).exp()).clamp(K.PRETRAINED_SHARE, most)
        else:  # A head's targets may have any scale. An overshoot quickly ends a growth.
            fall, rise = (K.ADAPTATION * (cosine - bound) for bound in K.USUAL_COSINES)
            above = (old * (rise + cosine.clamp(max=0)).exp()).clamp(1, 1e12)
            above = above.where(shrinking == 1, 1)  # or it would undo that of a converged run
            below = (old * fall.exp()).clamp(1e-12, 1)
            new = torch.where(old == 1, above * below, above.where(old > 1, below))
        run[f"{kind}_factor"] = new.where((usable > 0) & cosine.isfinite(), old)


def _input_scale(layer: Entry, entries: Sequence[Entry], scale: Tensor) -> float:
    """The root mean square of a layer's inputs, if small: its gradient is its bias's times them."""

    def energy(entry: Entry) -> float:
        earlier = _mean_square(entry, entry.read(entry.state["second_moment"]).sqrt())
        return earlier + _mean_square(entry, entry.gradient * scale) * (1 - K.SQUARE_DECAY)

    outputs = (layer.param.shape[layer.state["transposed"]],)
    place = [entry is layer for entry in entries].index(True)
    bias = next((energy(e) for e in entries[place:] if e.param.shape == outputs), 0.0)
    own = energy(layer)
    return max((own / bias) ** 0.5, 0.05) if 0 < own < bias else 1.0


def _mean_square(entry: Entry, values: Tensor) -> float:
    square = torch.linalg.vector_norm(values, dtype=entry.state["momentum"].dtype).square()
    count = entry.param.numel() if entry.rows is None else values.numel()
    return float(shards.total(square, entry.holders)) / max(count, 1)
