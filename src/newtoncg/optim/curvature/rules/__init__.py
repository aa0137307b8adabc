"""What to do in place of PyTorch's functions, for each way of computing curvature."""

from newtoncg.optim.curvature.rules import (
    attention,
    conv,
    elementwise,
    embedding,
    guards,
    linear,
    losses,
    norm,
    recurrent,
)
from newtoncg.optim.curvature.trace import Method

_COMMON = guards.RULES | losses.RULES | embedding.RULES
_LAYERS = (
    attention.RULES | conv.RULES | elementwise.RULES | linear.RULES | norm.RULES | recurrent.RULES
)

HESSIAN = Method(_COMMON, twice=True, narrow=False)
AUTODIFF = Method(_COMMON, twice=True, narrow=True)
CACHED = Method(_COMMON | _LAYERS, twice=False, narrow=True)
