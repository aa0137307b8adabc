"""What to do in place of PyTorch's functions, for each way of computing curvature."""

import torch

from newtoncg.optim.curvature.rules import (
    attention,
    conv,
    elementwise,
    embedding,
    guards,
    linear,
    losses,
    norm,
)
from newtoncg.optim.curvature.rules.recurrent import layers as recurrent
from newtoncg.optim.curvature.tracing.trace import Method

_COMMON = guards.RULES | losses.RULES | embedding.RULES
_LAYERS = (
    attention.RULES | conv.RULES | elementwise.RULES | linear.RULES | norm.RULES | recurrent.RULES
)

HESSIAN = Method(_COMMON, twice=True, narrow=False)
AUTODIFF = Method(_COMMON, twice=True, narrow=True)
CACHED = Method(_COMMON | _LAYERS, twice=False, narrow=True)
# The user's own pass calls `backward`, and must not be refused where a solve is merely left out.
_UNGUARDED = {f: rule for f, rule in CACHED.rules.items() if f not in guards.BACKWARD_RULES}
LIVE = Method(_UNGUARDED, twice=False, narrow=True, live=True)
GRADIENT = Method(_COMMON, twice=False, narrow=True)
# On a CPU, only the LSTM has a fused kernel. The others are slower than the scan.
_SCANS = {func: recurrent.RULES[func] for func in (torch.rnn_tanh, torch.rnn_relu, torch.gru)}
CPU_GRADIENT = Method(_COMMON | _SCANS, twice=False, narrow=True)
