"""Convolutions, which are linear layers on the patches of their input."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import torch.nn.functional as F
from torch import Tensor

from newtoncg.optim.curvature.tracing.taps import kept, tap
from newtoncg.optim.curvature.tracing.trace import Rule, Trace

Size = int | Sequence[int]


def _convolve(
    func: Callable[..., Tensor],
    trace: Trace,
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Size = 1,
    padding: Size | str = 0,
    dilation: Size = 1,
    groups: int = 1,
) -> Any:
    if groups != 1 or input.ndim != weight.ndim or not weight.is_contiguous():
        return NotImplemented
    kernel = weight.shape[2:]

    def each(size: Size) -> list[int]:
        sizes = [size] if isinstance(size, int) else list(size)
        return sizes * (len(kernel) // len(sizes))

    def patches(x: Tensor) -> Tensor:
        spans = [gap * (size - 1) for gap, size in zip(each(dilation), kernel, strict=True)]
        if isinstance(padding, str):
            totals = spans if padding == "same" else each(0)
        else:
            totals = [2 * side for side in each(padding)]
        x = F.pad(x, [n for total in reversed(totals) for n in (total // 2, total - total // 2)])
        for dim, (span, step, gap) in enumerate(
            zip(spans, each(stride), each(dilation), strict=True), start=2
        ):
            x = x.unfold(dim, span + 1, step)[..., ::gap]
        # (batch, channel, *places, *kernel) -> (batch · places, channel · kernel)
        return x.movedim(1, 1 + len(kernel)).reshape(-1, weight[0].numel())

    return tap(
        trace,
        func.__name__,
        func(input, weight, bias, stride, padding, dilation),
        lambda delta: delta.movedim(1, -1).reshape(-1, len(weight)),
        [input],
        (weight.flatten(1), "matrix", kept(input, patches)),
        (bias, "shift", None),
    )


RULES: dict[Any, Rule] = {func: partial(_convolve, func) for func in (F.conv1d, F.conv2d)}
