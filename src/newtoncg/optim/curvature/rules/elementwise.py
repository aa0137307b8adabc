"""Parameters added to or multiplied into activations: hand-written norms, biases, positions."""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor

from newtoncg.optim import internals
from newtoncg.optim.curvature.rules import guards
from newtoncg.optim.curvature.rules.embedding import look_up_for_each
from newtoncg.optim.curvature.tracing.taps import kept, slot_of, tap
from newtoncg.optim.curvature.tracing.trace import Rule, Trace


def _combine(
    func: Callable[..., Tensor], trace: Trace, input: Any, other: Any, **options: Any
) -> Any:
    if options or not (isinstance(input, Tensor) and isinstance(other, Tensor)):
        return NotImplemented
    if trace.lookups and input.shape != other.shape:
        shape = torch.broadcast_shapes(input.shape, other.shape)
        input, other = (look_up_for_each(trace, operand, shape) for operand in (input, other))
    output = func(input, other)
    weight, values = (input, other) if slot_of(trace, input) else (other, input)
    if not slot_of(trace, weight) or not _repeats(weight, values, output):
        return output

    def to_tokens(tensor: Tensor) -> Tensor:
        return tensor.reshape(-1, weight.numel())

    if func is torch.add:
        return tap(trace, "add", output, to_tokens, [values], (weight, "shift", None))
    return tap(
        trace, "mul", output, to_tokens, [values], (weight, "scale", kept(values, to_tokens))
    )


def _copy_for_each(
    func: Callable[..., Tensor], trace: Trace, input: Tensor, *args: Any, **kwargs: Any
) -> Tensor:
    """`expand` or `repeat` over the batch, as of a class token or of looked-up positions."""
    output = func(input, *args, **kwargs)
    if not (input.requires_grad and _repeats(input, output, output)):
        return output
    if (looked_up := look_up_for_each(trace, input, output.shape)) is not input:
        return looked_up
    size = input.numel()
    return tap(trace, "expand", output, lambda d: d.reshape(-1, size), [], (input, "shift", None))


def _repeats(weight: Tensor, values: Tensor, output: Tensor) -> bool:
    """Whether the weight is broadcast along the leading dimensions of `values`, and no others."""
    shape = tuple(weight.shape)
    while shape[:1] == (1,):
        shape = shape[1:]
    leading = output.ndim - len(shape)
    return leading > 0 and values.shape == output.shape and output.shape[leading:] == shape


def _add_in_place(trace: Trace, input: Tensor, other: Any, **options: Any) -> Any:
    recorded = isinstance(other, Tensor) and (
        slot_of(trace, other)
        or (id(internals.base_of(other)) in trace.lookups and other.shape != input.shape)
    )
    if options or not recorded:
        return guards.count(trace, input)
    return input.copy_(_combine(torch.add, trace, input, other))


RULES: dict[Any, Rule] = {
    torch.add: partial(_combine, torch.add),
    Tensor.add: partial(_combine, torch.add),
    torch.mul: partial(_combine, torch.mul),
    Tensor.mul: partial(_combine, torch.mul),
    Tensor.expand: partial(_copy_for_each, Tensor.expand),
    Tensor.expand_as: partial(_copy_for_each, Tensor.expand_as),
    Tensor.repeat: partial(_copy_for_each, Tensor.repeat),
    Tensor.add_: _add_in_place,
}
