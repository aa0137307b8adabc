"""`MultiheadAttention`, which is one opaque call around ordinary linear layers."""

from typing import Any

import torch.nn.functional as F

from newtoncg.optim import internals
from newtoncg.optim.curvature.tracing.trace import Rule, Trace


def _attend(trace: Trace, *args: Any, **kwargs: Any) -> Any:
    with trace:
        return internals.opened_attention(*args, **kwargs)


RULES: dict[Any, Rule] = {F.multi_head_attention_forward: _attend}
