"""Every private name of PyTorch that the optimizers use.

None is read with a default, and `tests/optim/test_internals.py` has a test for each. So a release
of PyTorch that renames one fails there, and the repair is made here.
"""

import re
from collections.abc import Sequence
from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch.autograd.graph import Node

# Kernels

foreach_mul = torch._foreach_mul
foreach_norm = torch._foreach_norm
tanh_backward = torch.ops.aten.tanh_backward.grad_input
# Takes weights, gradients, means, squares, [] and steps. If `found_inf` is 1, it does nothing.
fused_adam_ = partial(torch._fused_adam_, weight_decay=0.0, amsgrad=False, maximize=False)

# Tensors


def version_of(tensor: Tensor) -> int:
    """A count that every change in place raises."""
    return tensor._version


# Autograd's graph

_operations: dict[str, str] = {}


def operation(node: Node) -> str:
    """`Mul` for `MulBackward0`."""
    name = node.name()
    if name not in _operations:
        _operations[name] = re.sub(r"^.*::|Backward\d*$", "", name)
    return _operations[name]


def output_shape(node: Node, number: int) -> tuple[int, ...]:
    return tuple(node._input_metadata[number].shape)


def saved_dimension(node: Any) -> int:
    """The dimension along which a gather, selection or sort worked."""
    dim = node._saved_dim
    return dim - 2**64 if dim >= 2**63 else dim  # saved as unsigned


def saved_indices(node: Any) -> Sequence[Tensor | None]:
    return node._saved_indices


def used_batch_statistics(node: Any) -> bool:
    """Whether a batch normalisation ran in training mode."""
    return node._saved_training


def lacks_derivative(error: RuntimeError) -> bool:
    return "not implemented" in str(error)


# Watching calls

unwatched = torch._C.DisableTorchFunction  # hides calls from every `TorchFunctionMode`


def recurrent_arguments(args: Sequence[Any]) -> tuple[Tensor | None, Sequence[Any], bool]:
    """Sort what follows the input in `torch.lstm` and its kin.

    Return the sizes of a packed batch; (hx, weights, biased, layers, dropout, training,
    bidirectional); and whether the batch comes first.
    """
    if isinstance(args[2], bool):
        return None, args[:7], args[7]
    return args[0], args[1:8], False
