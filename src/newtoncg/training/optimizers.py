"""Optimizers by name or import path, and one way to step and schedule them all."""

import difflib
import pkgutil
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import torch
from torch import nn, optim
from torch.nn.attention import SDPBackend, sdpa_kernel

from newtoncg.errors import InputError
from newtoncg.optim.base import SecondOrderOptimizer
from newtoncg.optim.classic import ClassicNewtonCG
from newtoncg.optim.newton_cg import NewtonCG
from newtoncg.training import ranks

_WARM_UP = 0.05


def _adagrad(weights: Sequence[torch.Tensor], lr: float = 3e-2, **options: Any) -> optim.Optimizer:
    """Fuse only on a CPU: MPS has no such kernel, nor has CUDA in PyTorch 2.11."""
    fused = all(weight.is_cpu for weight in weights)
    kernel = {"fused": fused, "foreach": not fused}
    optimizer = optim.Adagrad(weights, lr, **kernel | options)

    def keep_kernel(optimizer: optim.Optimizer, state: dict[str, Any]) -> dict[str, Any]:
        """A checkpoint names the kernel of the device that wrote it."""
        own = {name: optimizer.defaults[name] for name in kernel}
        return state | {"param_groups": [group | own for group in state["param_groups"]]}

    optimizer.register_load_state_dict_pre_hook(keep_kernel)
    return optimizer


# The first-order ones use PyTorch's fastest kernels and the 2021 study's smoothing constants.
_OPTIMIZERS: dict[str, Callable[..., optim.Optimizer]] = {
    "newton-cg": NewtonCG,
    "classic": partial(ClassicNewtonCG, lr=1e-1, tau=1.0),  # A point on the study's grid.
    "adam": partial(optim.Adam, lr=3e-3, eps=1e-7, fused=True),
    "rmsprop": partial(optim.RMSprop, lr=1e-3, alpha=0.9, foreach=True),
    "adagrad": _adagrad,
    "sgd": partial(optim.SGD, lr=1e-1, momentum=0.9, fused=True),
}


def is_imported(name: str) -> bool:
    return "." in name or ":" in name


def find_optimizer(name: str) -> Callable[..., optim.Optimizer]:
    """Look up a name such as `adam`, or an import path such as `torch.optim.AdamW`."""
    if name in _OPTIMIZERS:
        return _OPTIMIZERS[name]
    remedy = f"Give one of {', '.join(_OPTIMIZERS)}, or an import path like torch.optim.AdamW."
    if not is_imported(name):
        raise InputError(f"There is no optimizer {name}. {_guess(name)}{remedy}")
    try:
        found = pkgutil.resolve_name(name)
    except (ImportError, AttributeError, ValueError) as error:
        raise InputError(f"There is no optimizer {name} ({error}). {remedy}") from error
    if not (isinstance(found, type) and issubclass(found, optim.Optimizer)):
        raise InputError(f"{name} is not a subclass of torch.optim.Optimizer. {remedy}")
    return found


def _guess(name: str) -> str:
    known = {other.lower(): f"torch.optim.{other}" for other in optim.__all__ if other[0].isupper()}
    known |= {other: other for other in _OPTIMIZERS} | {"classicnewtoncg": "classic"}
    close = difflib.get_close_matches(name.lower(), known, 1, 0.8)
    return f"Did you mean {known[close[0]]}? " if close else ""


def make_optimizer(
    model: nn.Module, name: str, lr: float | None = None, **options: Any
) -> optim.Optimizer:
    """Build the named optimizer for the model's trainable weights, at its default rate or `lr`."""
    build = find_optimizer(name)
    weights = [weight for weight in model.parameters() if weight.requires_grad]
    if build is NewtonCG:
        options["model"] = model
    try:
        return build(weights, **options) if lr is None else build(weights, lr=lr, **options)
    except (TypeError, ValueError) as error:
        raise InputError(f"The optimizer {name} refuses its settings: {error}") from error


def schedule(optimizer: optim.Optimizer, step: int, steps: int, warm_up: int | None = None) -> None:
    """Warm the rate up and decay it linearly to zero. The classic algorithm keeps its rate."""
    if isinstance(optimizer, ClassicNewtonCG):
        return
    warm_up = warm_up or max(1, round(_WARM_UP * steps))
    factor = min((step + 1) / warm_up, (steps - step) / (steps - warm_up + 1))
    for group in optimizer.param_groups:
        if "lr" in group:
            group["lr"] = factor * group.setdefault("initial_lr", group["lr"])


def take_step(
    optimizer: optim.Optimizer,
    closure: Callable[[], torch.Tensor],
    share: float,
    clip: float | None,
    create_graph: bool = False,
    pieces: Sequence[Callable[[], torch.Tensor]] = (),
) -> float:
    """Update the weights and return the loss before. This rank holds `share` of the batch.

    `create_graph` is for optimizers that differentiate the gradient again, such as AdaHessian.
    `pieces` give losses that add up to the closure's, for the optimizers that need only gradients.
    """
    if isinstance(optimizer, NewtonCG) and pieces:
        clip = None
    elif isinstance(optimizer, SecondOrderOptimizer):
        return optimizer.step(closure).item()  # These reduce across ranks themselves.
    weights = [weight for group in optimizer.param_groups for weight in group["params"]]
    losses = []

    @torch.enable_grad()
    def evaluate() -> Any:
        optimizer.zero_grad()
        if create_graph:
            loss = _differentiable_gradients(closure, weights)
        else:
            loss = torch.stack([_gradients(piece) for piece in pieces or [closure]]).sum()
        ranks.average([loss, *(w.grad for w in weights if w.grad is not None)], share)
        if clip is not None:
            nn.utils.clip_grad_norm_(weights, clip)
        losses.append(loss)
        return loss

    optimizer.step(evaluate)  # Some, such as L-BFGS, evaluate many times.
    return losses[0].item()


def _gradients(closure: Callable[[], torch.Tensor]) -> torch.Tensor:
    loss = closure()
    loss.backward()
    return loss.detach()


def _differentiable_gradients(
    closure: Callable[[], torch.Tensor], weights: list[torch.Tensor]
) -> torch.Tensor:
    """Avoid the kernels that have no second derivative, and the leak of `backward`."""
    with sdpa_kernel(SDPBackend.MATH), torch.backends.cudnn.flags(enabled=False):
        loss = closure()
    gradients = torch.autograd.grad(loss, weights, create_graph=True, allow_unused=True)
    for weight, gradient in zip(weights, gradients, strict=True):
        weight.grad = gradient
    return loss.detach()
