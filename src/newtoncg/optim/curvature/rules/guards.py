"""Calls that are only watched: `backward`, running statistics, and layers that know the batch."""

from typing import Any, NoReturn

import torch
import torch.nn.functional as F
from torch import Tensor

from newtoncg.optim import devices, internals
from newtoncg.optim.curvature.rules.recurrent import unfused
from newtoncg.optim.curvature.tracing.trace import Rule, Trace


def _backward(trace: Trace, *args: Any, **kwargs: Any) -> NoReturn:
    raise RuntimeError(
        "the closure called backward(), which frees the graph that curvature is read from; "
        "pass the model itself, as in NewtonCG(model), or remove that call and just return the "
        "loss (for the other optimizers under Lightning, see newtoncg.lightning)"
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


def _recur(trace: Trace, input: Tensor, *args: Any) -> Any:
    hx = internals.recurrent_arguments(args)[1][0]
    trace.batch_size = (hx if isinstance(hx, Tensor) else hx[0]).shape[1]
    return NotImplemented


def _lstm(trace: Trace, input: Tensor, *args: Any) -> Any:
    _recur(trace, input, *args)
    if trace.method.twice and devices.always_fuses_lstm(input.device):
        return unfused.lstm(input, *args)
    return NotImplemented


def _attend(trace: Trace, query: Tensor, *args: Any, **kwargs: Any) -> Any:
    trace.batch_size = query.shape[1] if query.ndim == 3 else None
    return NotImplemented


# The cached path has rules of its own for these layers, and measures where the batch lies.
_BATCH_RULES: dict[Any, Rule] = {
    F.multi_head_attention_forward: _attend,
    torch.rnn_tanh: _recur,
    torch.rnn_relu: _recur,
    torch.lstm: _lstm,
    torch.gru: _recur,
}

BACKWARD_RULES: dict[Any, Rule] = {Tensor.backward: _backward, torch.autograd.backward: _backward}

RULES: dict[Any, Rule] = (
    _BATCH_RULES
    | BACKWARD_RULES
    | {
        F.batch_norm: _normalise,
        F.instance_norm: _normalise,
        Tensor.add_: count,
    }
)
