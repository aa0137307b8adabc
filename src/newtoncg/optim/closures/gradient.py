"""A closure's loss and gradient alone, for the steps that need no curvature."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

from newtoncg.optim import internals
from newtoncg.optim.closures import guards, losses
from newtoncg.optim.closures.runner import Runner
from newtoncg.optim.closures.space import Space
from newtoncg.optim.closures.trace import Method
from newtoncg.optim.ranks import Ranks

# For each parameter, the rows that have a gradient (None for all of them), and that gradient.
Gradients = dict[Tensor, tuple[Tensor | None, Tensor]]

_WATCHED = Method(guards.RULES | losses.RULES, twice=False, narrow=False)


def by_rows(params: Sequence[Tensor], grads: Sequence[Tensor | None]) -> Gradients:
    found: Gradients = {}
    for param, grad in zip(params, grads, strict=True):
        if grad is not None and grad.is_sparse:
            grad = grad.coalesce()
            found[param] = grad.indices()[0], grad.values()
        elif grad is not None:
            found[param] = None, grad
    return found


def blocks_of(space: Space, vector: Tensor) -> Gradients:
    return {space.params[i]: (rows, space.block(vector, i)) for i, rows in space.rows.items()}


def call(closure: Callable[[], Any], params: Sequence[Tensor]) -> tuple[Any, bool]:
    """Run a closure as it is. Return its result, and whether `.grad` has its gradient."""

    def marks() -> list[Any]:
        return [p.grad is not None and (id(p.grad), internals.version_of(p.grad)) for p in params]

    before, _held = marks(), [param.grad for param in params]  # held, so that no `id` is reused
    with torch.enable_grad():
        result = closure()
    loss, after = result[0] if isinstance(result, tuple) else result, marks()
    has_graph = isinstance(loss, Tensor) and loss.requires_grad
    return result, (after != before or not has_graph) if any(after) else result is None


def mean_gradient(runner: Runner, ranks: Ranks) -> tuple[Tensor, Gradients, float]:
    """The loss and gradient over all parts and ranks, and the most time steps of a plain RNN."""
    sums = torch.zeros(2, dtype=runner.dtype, device=runner.device)  # of losses and of terms
    found, recurrence = [], 0
    for trace in runner.run(_WATCHED):
        loss, terms = trace.loss.detach().reshape(()), sums.new_zeros(()) + trace.terms
        sums += torch.stack([torch.where(terms > 0, loss * terms, 0), terms])
        recurrence = max(recurrence, trace.recurrence)
        for leaf, grad in trace.loss_gradient(keep=False):
            ((rows, values),) = by_rows([leaf.tensor], [grad]).values()
            found.append(((leaf.index, rows), values, terms))
    ranks.sum(sums)
    space = Space.spanning(runner.params, (reach for reach, _, _ in found), ranks)
    gradient = space.zeros()
    for reach, values, terms in found:
        space.add(gradient, *reach, values.to(space.dtype) * (terms / sums[1]))
    longest = max(length for (length,) in ranks.each(recurrence))
    return sums[0] / sums[1], blocks_of(space, ranks.sum(gradient)), longest
