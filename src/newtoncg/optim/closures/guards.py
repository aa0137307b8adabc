"""Calls that are only watched: `backward`, running statistics, and layers that know the batch."""

from typing import Any, NoReturn

import torch
import torch.nn.functional as F
from torch import Tensor

from newtoncg.optim import devices, internals
from newtoncg.optim.closures.trace import Rule, Trace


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


def _count(trace: Trace, tensor: Tensor, *args: Any, **kwargs: Any) -> Any:
    """Note BatchNorm's `num_batches_tracked.add_(1)`."""
    if tensor.dtype == torch.long and not tensor.ndim:
        trace.statistics.append((tensor, tensor.clone()))
    return NotImplemented


def _recur(trace: Trace, input: Tensor, *args: Any) -> Any:
    hx = internals.recurrent_arguments(args)[1][0]
    trace.batch_size = (hx if isinstance(hx, Tensor) else hx[0]).shape[1]
    return NotImplemented


def _plain(trace: Trace, input: Tensor, *args: Any) -> Any:
    packing, _, batch_first = internals.recurrent_arguments(args)
    length = input.shape[batch_first] if packing is None else len(packing)
    trace.recurrence = max(trace.recurrence, length)
    return _recur(trace, input, *args)


def cell(trace: Trace, input: Tensor, hx: Tensor, weight: Tensor, *args: Any) -> Any:
    trace.cell_calls[id(weight)] += 1
    trace.recurrence = max(trace.recurrence, trace.cell_calls[id(weight)])
    return NotImplemented


def _lstm(trace: Trace, input: Tensor, *args: Any) -> Any:
    _recur(trace, input, *args)
    if trace.method.twice and devices.always_fuses_lstm(input.device):
        results = torch.lstm(*map(_on_cpu, (input, *args)))
        return tuple(result.to(input.device) for result in results)
    return NotImplemented


def _on_cpu(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return [tensor.cpu() for tensor in value]
    return value.cpu() if isinstance(value, Tensor) else value


def _attend(trace: Trace, query: Tensor, *args: Any, **kwargs: Any) -> Any:
    trace.batch_size = query.shape[1] if query.ndim == 3 else None
    return NotImplemented


RULES: dict[Any, Rule] = {
    F.multi_head_attention_forward: _attend,
    torch.rnn_tanh: _plain,
    torch.rnn_relu: _plain,
    torch.rnn_tanh_cell: cell,
    torch.rnn_relu_cell: cell,
    torch.lstm: _lstm,
    torch.gru: _recur,
    Tensor.backward: _backward,
    torch.autograd.backward: _backward,
    F.batch_norm: _normalise,
    F.instance_norm: _normalise,
    Tensor.add_: _count,
}
