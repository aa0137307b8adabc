"""Layer and RMS normalisation."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import torch.nn.functional as F
from torch import Tensor

from newtoncg.optim.curvature.tracing.taps import kept, tap
from newtoncg.optim.curvature.tracing.trace import Rule, Trace


def _normalise(
    func: Callable[..., Tensor],
    trace: Trace,
    input: Tensor,
    normalized_shape: Sequence[int],
    eps: float | None,
    **affine: Tensor | None,
) -> Tensor:
    def to_tokens(values: Tensor) -> Tensor:
        return values.reshape(-1, math.prod(normalized_shape))

    normalised = kept(input, lambda x: to_tokens(func(x, normalized_shape, eps=eps)))
    return tap(
        trace,
        func.__name__,
        func(input, normalized_shape, eps=eps, **affine),
        to_tokens,
        [input],
        (affine["weight"], "scale", normalised),
        (affine.get("bias"), "shift", None),
    )


RULES: dict[Any, Rule] = {func: partial(_normalise, func) for func in (F.layer_norm, F.rms_norm)}
