"""One step of `NewtonCG`. Only the steps that refresh the bases wait for the device."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from newtoncg.optim import internals
from newtoncg.optim.closures.space import working_dtype
from newtoncg.optim.devices import skips_on_device
from newtoncg.optim.step import constants as K
from newtoncg.optim.step import preconditioner, shards, sizes
from newtoncg.optim.step.entries import MOMENTS, Entry
from newtoncg.optim.step.preconditioner import rotate

_CHUNK = 2**20  # A chunk of this many weights shares its kernels, and is copied a few times.
_DECAY_RATE = 1e-3  # AdamW's default rate, at which its values of weight_decay carry over

Run = dict[str, Any]


@dataclass(frozen=True)
class Scaling:
    """How a step's gradient enters the moments.

    Attributes:
        norm: Its length, which is not finite if it or the loss is not.
        scale: One over its usual length, so that neither a loss's scale nor one wild batch counts.
        usable: 0 if it is zero or not finite, and nothing may change. Otherwise 1.
        floor: M's least entry, lest rounding errors be blown up.
    """

    norm: Tensor
    scale: Tensor
    usable: Tensor
    floor: float


def update(entries: Sequence[Entry], scaling: Scaling, run: Run, annealing: float) -> None:
    """w ← w - lr · size · factor · d, where d = Q Adam(Qᵀg) and Q holds the eigenbases."""
    factors, cosines = sizes.factors(run), defaultdict(list)
    for chunk in _chunks(entries):
        control, rotated = sizes.control(chunk[0].state), chunk[0].rotated
        gradients = _rotated_gradients(chunk, scaling)
        if rotated and control != "new":
            cosines[control].append(_cosines(chunk, gradients))
        if all(map(_moves_in_place, chunk)):
            for entry, gradient in zip(chunk, gradients, strict=True):
                move(entry, None, scaling)
                rate = float(entry.group["lr"]) * annealing * entry.state["size"] * factors[control]
                _adam([entry], [gradient], scaling, [entry.read(entry.param)], rate.float())
                preconditioner.refresh(entry)
            continue
        directions = [torch.zeros_like(gradient) for gradient in gradients]
        _adam(chunk, gradients, scaling, directions, -1.0)
        scales = factors[control].expand(len(chunk))
        if rotated:
            directions = [rotate(e, d, back=True) for e, d in zip(chunk, directions, strict=True)]
            scales = scales / _norms(chunk, directions).clamp_(min=1e-3)
        for entry, direction, scale in zip(chunk, directions, scales, strict=True):
            size = annealing * sizes.present(entry.state)
            size *= entry.param.numel() ** 0.5 if rotated else 1  # from a length to a mean square
            move(entry, (direction, scale, size), scaling)
            preconditioner.refresh(entry)
    sizes.adapt(run, cosines, factors["new"], scaling.usable)


def normalise(entries: Sequence[Entry], run: Run, loss: Tensor | None) -> Scaling:
    """Measure the gradient, and take its length into the run's."""
    by_holders = defaultdict(list)
    for entry in entries:
        by_holders[entry.holders].append(entry)
    each = [_norms(alike, [e.gradient for e in alike]) for alike in by_holders.values()]
    norm = torch.linalg.vector_norm(torch.cat(each))
    norm = norm if loss is None else norm + 0 * loss.to(norm)
    finite, before = norm < math.inf, run["usual_norm"]
    usable = finite & (norm > 0)
    usual = before.where(before > 0, norm).clamp(norm / K.SPIKE, norm * K.SPIKE)
    run["usual_norm"] = usual.lerp(norm, 1 - K.MOMENTUM).where(usable, before)
    # The peak rises only with lengths that last, and fades, so that no accident stalls a run.
    peak, lasting = run["peak_norm"], before.minimum(run["usual_norm"])
    risen = lasting.clamp(peak * K.EMBEDDING_DECAY, peak * K.SPIKE).where(peak > 0, lasting)
    run["peak_norm"] = risen.where(usable, peak)
    run["skipped"] = (run["skipped"] + 1) * ~finite
    floor = 1e-5 / sum(entry.param.numel() for entry in entries) ** 0.5
    return Scaling(norm, usual.reciprocal().where(usable, 0), usable.to(norm), floor)


def absorb(entries: Sequence[Entry], scaling: Scaling) -> Callable[[Entry, Tensor], Tensor]:
    """Take a gradient into M with no move, and return the function that applies M⁻¹."""
    for chunk in _chunks(entries):
        gradients = _rotated_gradients(chunk, scaling)
        _adam(chunk, gradients, scaling, [torch.empty_like(each) for each in gradients], 0.0)
    for entry in entries:
        preconditioner.refresh(entry)
    roots = {id(entry): preconditioner.root(entry) + scaling.floor for entry in entries}
    return lambda entry, values: rotate(entry, rotate(entry, values) / roots[id(entry)], back=True)


def move(entry: Entry, by: tuple[Tensor, Tensor, float] | None, scaling: Scaling) -> None:
    """w ← (1 - lr · decay) · w - lr · the product of what it moves `by`."""
    lr, stored = float(entry.group["lr"]), entry.read(entry.param)
    weights = stored.to(entry.state["momentum"].dtype)
    if decay := _DECAY_RATE * lr * entry.group["weight_decay"]:
        weights.mul_(1 - decay * scaling.norm.isfinite().to(weights.dtype))
    if by:
        weights.addcmul_(by[0], by[1], value=-lr * by[2])
    if weights is not stored:
        weights = _round_stochastically(weights, stored.dtype, seed=entry.state["step"])
    if weights is not stored or entry.rows is not None:
        entry.write(entry.param, weights)


def _rotated_gradients(chunk: Sequence[Entry], scaling: Scaling) -> list[Tensor]:
    dtype = chunk[0].state["momentum"].dtype
    own = [entry.gradient.to(dtype).contiguous() for entry in chunk]
    gradients = internals.foreach_mul(own, scaling.scale)
    for entry, gradient in zip(chunk, gradients, strict=True):
        preconditioner.observe(entry, gradient)
    return [rotate(entry, gradient) for entry, gradient in zip(chunk, gradients, strict=True)]


def _moves_in_place(entry: Entry) -> bool:
    """An embedding may be most of a model, so it is spared a copy for its direction."""
    dense = entry.state["role"] == "embedding" and entry.rows is None
    return (
        dense and entry.param.dtype == entry.state["momentum"].dtype and entry.param.is_contiguous()
    )


def _adam(
    chunk: Sequence[Entry],
    gradients: list[Tensor],
    scaling: Scaling,
    targets: list[Tensor],
    rate: float | Tensor,
) -> None:
    """Update both moments, and subtract rate · m / √v from the targets."""
    first = chunk[0]
    means, squares = ([e.read(e.state[name]) for e in chunk] for name in MOMENTS)
    # The first gradients are soon out of date. A sparse row stands still until it is read again,
    # so momentum would only hold it back.
    memory = K.MEMORY[0] + first.state["step"] / K.MEMORY[1]
    momentum = min(first.group["momentum"], 1 - 1 / memory) if first.rows is None else 0.0
    step = scaling.norm.new_full((), first.state["step"], dtype=torch.float32)
    skip = (1 - scaling.usable).float() if skips_on_device(scaling.norm.device) else None
    internals.fused_adam_(
        targets,
        gradients,
        means,
        squares,
        [],
        [step] * len(chunk),
        lr=rate,
        found_inf=skip,
        beta1=momentum,
        beta2=first.decay,
        eps=scaling.floor,
    )
    if first.rows is not None:  # Their moments were copies.
        for entry, square in zip(chunk, squares, strict=True):
            entry.write(entry.state["second_moment"], square)


def _cosines(chunk: Sequence[Entry], gradients: list[Tensor]) -> Tensor:
    """Between each new gradient and the momentum of the earlier ones."""
    means = [entry.read(entry.state["momentum"]) for entry in chunk]
    dots = torch.stack(
        [g.flatten().dot(m.flatten()) for g, m in zip(gradients, means, strict=True)]
    )
    return shards.total(dots, chunk[0].holders) / (_norms(chunk, gradients) * _norms(chunk, means))


def _norms(entries: Sequence[Entry], tensors: list[Tensor]) -> Tensor:
    """The Euclidean length of each, over all its shards."""
    norms = torch.stack(internals.foreach_norm(tensors, dtype=working_dtype(tensors)))
    holders = entries[0].holders
    return norms if holders is None else shards.total(norms.square(), holders).sqrt()


def _chunks(entries: Sequence[Entry]) -> Iterator[list[Entry]]:
    """Sort the entries into short lists that are treated alike."""
    kinds: dict[Any, list[Entry]] = defaultdict(list)
    for e in entries:
        kind = e.rotated, e.rows is None, e.decay, sizes.control(e.state), e.state["step"]
        kinds[*kind, e.param.dtype, e.holders, e.group["momentum"]].append(e)
    for alike in kinds.values():
        start = size = 0
        for end, entry in enumerate(alike, 1):
            size += entry.param.numel()
            if size >= _CHUNK or end == len(alike):
                yield alike[start:end]
                start, size = end, 0


def _round_stochastically(values: Tensor, dtype: torch.dtype, seed: int) -> Tensor:
    """Round float32 up or down at random, so that small updates survive in the mean."""
    spacing = round(torch.finfo(dtype).eps * 2**23)  # in float32's last bits
    generator = torch.Generator(values.device).manual_seed(seed)
    bits = values.view(torch.int32)
    noise = torch.empty_like(bits).random_(spacing, generator=generator)
    return noise.add_(bits).bitwise_and_(-spacing).view(torch.float32)
