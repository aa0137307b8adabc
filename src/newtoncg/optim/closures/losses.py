"""Spotting the stock losses, wherever in the model they are called."""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch.nn.functional as F
from torch import Tensor

from newtoncg.optim.closures.graph import LAYOUTS, Edge, edges_of, sources
from newtoncg.optim.closures.space import working_dtype
from newtoncg.optim.closures.trace import LossCall, Rule, Trace
from newtoncg.optim.internals import operation

_LIKELIHOODS = F.cross_entropy, F.nll_loss
_ELEMENTWISE = F.binary_cross_entropy, F.binary_cross_entropy_with_logits, F.mse_loss
_LINKS = {"LogSoftmax", "Softmax", "Sigmoid"}
_BETWEEN = LAYOUTS | {"Log", "Add", "Clamp", "ClampMin"}  # as in log(p + 1e-9)


def _record(
    func: Callable[..., Tensor], trace: Trace, input: Tensor, target: Tensor, **options: Any
) -> Tensor:
    result = func(input, target, **options)
    if func is F.mse_loss and not input.requires_grad:
        input, target = target, input  # it is symmetric, so people write it either way round
    # A loss on a parameter itself is a penalty, and says nothing about examples.
    if not (input.requires_grad and result.requires_grad) or id(input) in trace.whole:
        return result
    (outputs,) = edges_of(input)
    if func in (F.nll_loss, F.binary_cross_entropy):
        outputs = _before_link(outputs)
    terms = _terms(func, input, target, options)
    scale = 1 / (terms or 1) if isinstance(terms, int) else 1 / terms
    scale = scale if options.get("reduction", "mean") == "mean" else 1.0
    others = edges_of(target, options.get("weight"), options.get("pos_weight"))
    call = LossCall(outputs, edges_of(result)[0], terms, scale, others, func in _LIKELIHOODS)
    trace.loss_calls.append(call)
    return result


def _terms(func: object, input: Tensor, target: Tensor, options: dict[str, Any]) -> Tensor | int:
    if func not in _LIKELIHOODS:
        return input.numel()
    if target.is_floating_point():
        return input.numel() // input.shape[min(1, input.ndim - 1)]
    counted = target != options.get("ignore_index", -100)
    weight = options.get("weight")
    dtype = working_dtype([input])
    if weight is None or options.get("reduction", "mean") != "mean":
        return counted.sum().to(dtype)
    return (weight.detach()[target.long() * counted] * counted).sum(dtype=dtype)


def _before_link(probabilities: Edge) -> Edge:
    """Go back to the logits: in log-probabilities, a likelihood has no curvature at all."""
    node = probabilities[0]
    while operation(node) in _BETWEEN and len(sources(node)) == 1:
        node = sources(node)[0][0]
    return sources(node)[0] if operation(node) in _LINKS else probabilities


RULES: dict[Any, Rule] = {func: partial(_record, func) for func in (*_LIKELIHOODS, *_ELEMENTWISE)}
