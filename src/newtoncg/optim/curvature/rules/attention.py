"""`MultiheadAttention`, which is one opaque call around ordinary linear layers."""

from types import FunctionType
from typing import Any

import torch.nn.functional as F

from newtoncg.optim.curvature.trace import Rule, Trace

# The same function, minus the opening test that hands it to the mode. That does the job of
# `torch.overrides.redispatch_function`, which PyTorch 2.11 lacks.
_opened = FunctionType(
    F.multi_head_attention_forward.__code__,
    vars(F) | {"has_torch_function": lambda _: False},
    argdefs=F.multi_head_attention_forward.__defaults__,
)


def _attend(trace: Trace, *args: Any, **kwargs: Any) -> Any:
    with trace:
        return _opened(*args, **kwargs)


RULES: dict[Any, Rule] = {F.multi_head_attention_forward: _attend}
