"""The six optimizers, and one way to step and schedule them all."""

from collections.abc import Callable
from functools import partial

import torch
from torch import nn, optim

from newtoncg.optim.base import SecondOrderOptimizer
from newtoncg.optim.classic import ClassicNewtonCG
from newtoncg.optim.newton_cg import NewtonCG
from newtoncg.training import ranks

_WARM_UP = 0.05

# The first-order ones use PyTorch's fastest kernels and the 2021 study's smoothing constants.
_OPTIMIZERS: dict[str, Callable[..., optim.Optimizer]] = {
    "newton-cg": NewtonCG,
    "classic": partial(ClassicNewtonCG, lr=1e-1, tau=1.0),  # A point on the study's grid.
    "adam": partial(optim.Adam, lr=3e-3, eps=1e-7, fused=True),
    "rmsprop": partial(optim.RMSprop, lr=1e-3, alpha=0.9, foreach=True),
    "adagrad": partial(optim.Adagrad, lr=3e-2, fused=True),
    "sgd": partial(optim.SGD, lr=1e-1, momentum=0.9, fused=True),
}


def make_optimizer(model: nn.Module, name: str, lr: float | None = None) -> optim.Optimizer:
    """Build the named optimizer for the model's trainable weights, at its default rate or `lr`."""
    weights = [weight for weight in model.parameters() if weight.requires_grad]
    return _OPTIMIZERS[name](weights) if lr is None else _OPTIMIZERS[name](weights, lr=lr)


def schedule(optimizer: optim.Optimizer, step: int, steps: int) -> None:
    """Warm the rate up and decay it linearly to zero. The classic algorithm keeps its rate."""
    if isinstance(optimizer, ClassicNewtonCG):
        return
    warm_up = max(1, round(_WARM_UP * steps))
    factor = min((step + 1) / warm_up, (steps - step) / (steps - warm_up + 1))
    for group in optimizer.param_groups:
        group["lr"] = factor * group.setdefault("initial_lr", group["lr"])


def take_step(
    optimizer: optim.Optimizer,
    closure: Callable[[], torch.Tensor],
    share: float,
    clip: float | None,
) -> float:
    """Update the weights and return the loss before. This rank holds `share` of the batch."""
    if isinstance(optimizer, SecondOrderOptimizer):
        return optimizer.step(closure).item()  # These reduce across ranks themselves.
    optimizer.zero_grad()
    loss = closure()
    loss.backward()
    weights = [weight for group in optimizer.param_groups for weight in group["params"]]
    loss = loss.detach()
    ranks.average([loss, *(weight.grad for weight in weights)], share)
    if clip is not None:
        nn.utils.clip_grad_norm_(weights, clip)
    optimizer.step()
    return loss.item()
