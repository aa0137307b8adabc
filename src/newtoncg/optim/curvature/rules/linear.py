"""Products with a weight matrix, however they are spelled."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from newtoncg.optim.curvature.tracing.taps import kept, slot_of, tap
from newtoncg.optim.curvature.tracing.trace import Rule, Trace


def linear(trace: Trace, input: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    plain = weight.ndim == 2 and (bias is None or bias.shape == weight.shape[:1])
    dense = input.layout == torch.strided and not input.is_nested
    if not (plain and dense) or not (slot_of(trace, weight) or slot_of(trace, bias)):
        return F.linear(input, weight, bias)
    tokens = input.reshape(-1, input.shape[-1])
    output = tap_linear(trace, "linear", F.linear(tokens, weight, bias), tokens, weight, bias)
    return output if input.ndim == 2 else output.view(*input.shape[:-1], len(weight))


def tap_linear(
    trace: Trace, layer: str, output: Tensor, tokens: Tensor, weight: Tensor, bias: Tensor | None
) -> Tensor:
    """Record that `output` (tokens, out) is `tokens` (tokens, in) · weightᵀ + bias."""
    return tap(
        trace,
        layer,
        output,
        lambda delta: delta,
        [tokens],
        (weight, "matrix", kept(tokens)),
        (bias, "shift", None),
    )


def _matmul(trace: Trace, input: Tensor, other: Tensor, **options: Any) -> Any:
    if options or not slot_of(trace, other) or other.ndim > 2:
        return NotImplemented
    if other.ndim == 1:
        return linear(trace, input, other[None]).squeeze(-1)
    return linear(trace, input, other.T)


def _mm(trace: Trace, input: Tensor, mat2: Tensor, **options: Any) -> Any:
    return _matmul(trace, input, mat2, **options)


def _addmm(trace: Trace, input: Tensor, mat1: Tensor, mat2: Tensor, **options: Any) -> Any:
    if options or not slot_of(trace, mat2):
        return NotImplemented
    return linear(trace, mat1, mat2.T, input)


RULES: dict[Any, Rule] = {
    F.linear: linear,
    torch.matmul: _matmul,
    Tensor.matmul: _matmul,
    torch.mm: _mm,
    Tensor.mm: _mm,
    torch.addmm: _addmm,
}
