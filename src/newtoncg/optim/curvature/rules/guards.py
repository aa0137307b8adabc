"""Calls with side effects: `backward`, which is refused, and updates of running statistics."""

from typing import Any, NoReturn

import torch
import torch.nn.functional as F
from torch import Tensor

from newtoncg.optim.curvature.trace import Rule, Trace


def _backward(trace: Trace, *args: Any, **kwargs: Any) -> NoReturn:
    raise RuntimeError(
        "the closure called backward(), which frees the graph that curvature is read from; "
        "remove that call and just return the loss (under Lightning, see newtoncg.lightning)"
    )


def _normalise(
    trace: Trace,
    input: Tensor,
    running_mean: Tensor | None = None,
    running_var: Tensor | None = None,
    *args: Any,
    **kwargs: Any,
) -> Any:
    trace.statistics += [(t, t.clone()) for t in (running_mean, running_var) if t is not None]
    return NotImplemented


def count(trace: Trace, tensor: Tensor, *args: Any, **kwargs: Any) -> Any:
    """Note BatchNorm's `num_batches_tracked.add_(1)`."""
    if tensor.dtype == torch.long and not tensor.ndim:
        trace.statistics.append((tensor, tensor.clone()))
    return NotImplemented


RULES: dict[Any, Rule] = {
    Tensor.backward: _backward,
    torch.autograd.backward: _backward,
    F.batch_norm: _normalise,
    F.instance_norm: _normalise,
    Tensor.add_: count,
}
