"""What one forward pass shows of any loss: its terms, its last linear layer, and its cost.

A loss ends in a few reductions to a number, and arithmetic on those numbers. The pass keeps what
went into each reduction, and differentiates that arithmetic alone to see how much each counts.
"""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from newtoncg.optim import internals
from newtoncg.optim.curvature.space import working_dtype
from newtoncg.optim.step.probing.origin import Survey
from newtoncg.optim.watching.tape import tensors_in

# A loss that takes a logarithm is a likelihood, and so has a unit of its own.
_LOGARITHMS = {
    *("cross_entropy", "nll_loss", "binary_cross_entropy", "binary_cross_entropy_with_logits"),
    *("kl_div", "ctc_loss", "poisson_nll_loss", "gaussian_nll_loss"),
    *("soft_margin_loss", "multilabel_soft_margin_loss"),
    *("log", "log1p", "log_softmax", "log_sigmoid", "logsumexp", "logaddexp", "softplus"),
}
_LAYERS = {
    *("linear", "addmm", "mm", "matmul", "__matmul__", "einsum", "multi_head_attention_forward"),
    *("rnn_tanh", "rnn_relu", "lstm", "gru", "embedding", "embedding_bag"),
    *("rnn_tanh_cell", "rnn_relu_cell", "lstm_cell", "gru_cell"),
}
_RECURRENT = (torch.rnn_tanh, torch.rnn_relu, torch.lstm, torch.gru)
_OUTPUTS = 256  # as many of a last layer's as tell how far they all move


@dataclass(frozen=True)
class LastLayer:
    """The last linear layer's inputs as (rows, width), its parameters, and a copy of their top."""

    features: Tensor
    params: list[Tensor]
    values: list[Tensor]


class Pass(TorchFunctionMode):
    """One computation of a loss, with no graph. It shows its matrices to a `survey`.

    Attributes:
        terms: For each reduction that the loss depends on, the factor on its terms, and those.
        nats: Whether they are log-likelihoods. Other terms may have any scale.
        coarse: Whether some layer computed in half precision.
        last: The last linear layer, if there was one.
        tables: The `id` of each tensor that rows were looked up in.
        work: The multiplications with weight matrices.
        recurrence: The most times that one of those was applied in a row.
    """

    def __init__(self, compute: Callable[[], Tensor], survey: Survey | None = None) -> None:
        super().__init__()
        self.nats, self.work, self.recurrence = False, 0.0, 0.0
        self.coarse, self._survey = False, survey
        self.tables: set[int] = set()
        self.last: LastLayer | None = None
        self._uses: Counter[int] = Counter()
        self._reductions: list[tuple[Tensor, Tensor, Tensor]] = []
        with torch.no_grad(), self:
            loss = compute()
        self.terms: list[tuple[Tensor, Tensor]] = []
        if loss.requires_grad and self._reductions:
            leaves = [leaf for leaf, _, _ in self._reductions]
            slopes = torch.autograd.grad(loss, leaves, torch.ones_like(loss), allow_unused=True)
            self.terms = [
                (slope.reshape(()) * share, _flat(values))
                for slope, (_, values, share) in zip(slopes, self._reductions, strict=True)
                if slope is not None
            ]
        if not self.terms:
            self.terms, self.nats = [(loss.new_ones(()), _flat(loss))], False

    def __torch_function__(
        self, func: Any, types: Any, args: Sequence[Any] = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        kwargs, name = kwargs or {}, getattr(func, "__name__", "")
        if name == "__get__":
            return func(*args, **kwargs)
        tensors = list(tensors_in((args, kwargs)))
        scalars = all(tensor.numel() == 1 for tensor in tensors)
        # Only what comes from a reduction has a graph.
        if scalars and any(t.grad_fn for t in tensors):
            with torch.enable_grad():
                return func(*args, **kwargs)
        result = func(*args, **kwargs)
        self.nats |= name in _LOGARITHMS
        if name in _LAYERS:
            self._note_layer(func, args, tensors)
            self.coarse |= any(t.element_size() < 4 for t in tensors_in(result))
        if scalars or not isinstance(result, Tensor):
            return result
        if result.numel() != 1 or not result.is_floating_point():
            return result
        values = result
        if name in ("mean", "sum"):
            values = tensors[0]
        elif "reduction" in kwargs:
            values = func(*args, **kwargs | {"reduction": "none"})
            values = values.sum(-1) if func is F.kl_div else values
        leaf, share = result.detach().requires_grad_(), result / values.sum()
        self._reductions.append((leaf, values, share.nan_to_num(1, 1, 1).reshape(())))
        with torch.enable_grad():
            return leaf.clone()  # which the loop may change in place

    def _note_layer(self, func: Any, args: Sequence[Any], tensors: list[Tensor]) -> None:
        if func in (F.embedding, F.embedding_bag):
            self.tables.add(id(tensors[1]))
            return
        weights = [_weight_of(tensor) for tensor in tensors]
        matrices = [weight for weight in weights if weight is not None and weight.ndim > 1]
        inputs = next((t for t, w in zip(tensors, weights, strict=True) if w is None), None)
        if not matrices or inputs is None or not inputs.ndim or inputs.is_nested:
            return
        if self._survey is not None:
            self._survey.add(matrices[-1])
        rows = inputs.numel() / max(inputs.shape[-1], 1)
        self.work += rows * sum(matrix.numel() for matrix in matrices)
        self._uses[id(matrices[-1])] += 1
        steps: float = self._uses[id(matrices[-1])]
        if func in _RECURRENT:
            state = next(tensors_in(internals.recurrent_arguments(args[1:])[1][0]))
            steps *= rows / max(state.shape[1], 1)
        self.recurrence = max(self.recurrence, steps)
        if func is F.linear and inputs is tensors[0] and inputs.layout == torch.strided:
            features, params = inputs.reshape(-1, inputs.shape[-1]), tensors[1:]
            self.last = LastLayer(features, params, [param[:_OUTPUTS].clone() for param in params])


def _weight_of(tensor: Tensor) -> Tensor | None:
    """The parameter that a tensor is, or is a view of."""
    base = tensor if isinstance(tensor, nn.Parameter) else internals.base_of(tensor)
    return base if isinstance(base, nn.Parameter) else None


def _flat(values: Tensor) -> Tensor:
    return values.detach().to(working_dtype([values])).flatten()
