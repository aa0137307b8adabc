"""The record of a forward pass, made by watching, and sometimes replacing, its PyTorch calls."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import torch
from torch import Tensor
from torch.autograd.graph import GradientEdge
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.overrides import TorchFunctionMode

from newtoncg.optim import internals
from newtoncg.optim.closures.graph import REMEDY, Edge, edges_of, refuse_reentrant, survey
from newtoncg.optim.closures.space import Reach

# Takes the trace and a call's arguments; returns its result, or NotImplemented to let it run.
Rule = Callable[..., Any]


class UncacheableError(Exception):
    """The cached path cannot be right for this model. The message names the operation."""


class NoSecondDerivativeError(RuntimeError):
    """PyTorch cannot differentiate some operation's backward pass."""


@dataclass(frozen=True)
class Method:
    """A way to run closures.

    Attributes:
        rules: What to do in place of each PyTorch function.
        twice: Keep to kernels that have second derivatives.
        narrow: Let the rows that a lookup reads stand in for their table.
    """

    rules: Mapping[Any, Rule]
    twice: bool
    narrow: bool


@dataclass(frozen=True)
class Leaf:
    """A parameter in the graph, or a copy of its rows `ids`."""

    index: int
    ids: Tensor | None
    tensor: Tensor

    @property
    def reach(self) -> Reach:
        return self.index, self.ids


@dataclass(frozen=True)
class LossCall:
    """A loss, and the model outputs that it is convex in.

    Attributes:
        outputs: The logits or predictions.
        result: The loss.
        terms: What a mean of this loss divides by.
        scale: The factor on each term in `result`.
        others: The call's other arguments that need a gradient, such as a learned target.
        likelihood: Whether it is the log-likelihood of one class among several.
    """

    outputs: Edge
    result: Edge
    terms: Tensor | int
    scale: Tensor | float
    others: list[Edge]
    likelihood: bool = False


@dataclass(frozen=True)
class Tap:
    """A layer's output, (tokens, features), whose gradient δ is wanted.

    With a token's `inputs` a, it adds δ aᵀ to a weight's gradient, δ to a bias's, and δ to the row
    a of an embedding's.

    Attributes:
        edge: Where the output stood in the graph before any in-place change.
        sources: The layer's inputs, other than the parameters in `uses`.
        uses: For "weight", "bias" or "embedding", the parameter's index.
        version: That of the inputs, by which a later change in place is noticed.
        padding: The row of an embedding that gets no gradient.
    """

    layer: str
    edge: Edge
    sources: list[Edge]
    uses: dict[str, int]
    inputs: Tensor
    version: int
    padding: int | None = None

    @property
    def key(self) -> int:
        """The same for this layer in every step."""
        return min(self.uses.values())


@dataclass(eq=False)
class Trace(TorchFunctionMode):
    """The record of one forward pass."""

    method: Method
    whole: Mapping[int, Leaf]  # by the parameter's `id`
    precision: torch.dtype  # the coarsest that the pass computes in
    narrowed: list[Leaf] = field(default_factory=list)
    loss_calls: list[LossCall] = field(default_factory=list)
    taps: list[Tap] = field(default_factory=list)
    recurrence: int = 0  # the most time steps of a plain RNN
    cell_calls: Counter[int] = field(default_factory=Counter)  # by the weight's `id`
    # Tapped results of custom autograd functions, whose nodes PyTorch 2.10 frees with them.
    held: list[Tensor] = field(default_factory=list)
    # Running statistics, with their values from before the pass.
    statistics: list[tuple[Tensor, Tensor]] = field(default_factory=list)
    # Whether a layer saw packed sequences of different lengths.
    ragged: bool = False
    batch_size: int | None = None  # as a recurrent or attention layer saw it
    loss: Tensor = field(init=False)
    outputs: Tensor | None = None

    def __torch_function__(
        self, func: Any, types: Any, args: Sequence[Any] = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        kwargs = kwargs or {}
        rule = self.method.rules.get(func)
        result = NotImplemented if rule is None else rule(self, *args, **kwargs)
        if result is NotImplemented:
            result = func(*args, **kwargs)
        if isinstance(result, Tensor) and result.dtype != self.precision and result.requires_grad:
            self.precision = max(self.precision, result.dtype, key=lambda t: torch.finfo(t).eps)
        return result

    def index_of(self, tensor: object) -> int | None:
        """Which trainable parameter this is, if any."""
        leaf = self.whole.get(id(tensor)) if torch.is_grad_enabled() else None
        return leaf.index if leaf else None

    def leaves(self, reached: Mapping[int, str]) -> list[Leaf]:
        """The leaves among a survey's finds that belong to the optimizer."""
        return [
            leaf for leaf in (*self.whole.values(), *self.narrowed) if id(leaf.tensor) in reached
        ]

    @cached_property
    def value(self) -> float:
        return self.loss.item()

    @property
    def tolerance(self) -> float:
        """A relative error that rounding does not explain."""
        return torch.finfo(self.precision).eps ** (1 / 3)

    @property
    def terms(self) -> Tensor | int:
        """How many terms the loss is the mean of, as far as that can be seen."""
        if self.loss_calls:
            return sum(call.terms for call in self.loss_calls)
        return 1 if self.outputs is None or not self.outputs.ndim else len(self.outputs)

    @cached_property
    def weight(self) -> float:
        return float(self.terms)

    def grad(
        self,
        outputs: Sequence[Edge],
        inputs: Sequence[Edge],
        seeds: Sequence[Tensor],
        create_graph: bool = False,
        keep: bool = True,
    ) -> Sequence[Tensor | None]:
        """Backpropagate. Unless the graph is kept, its memory is freed along the way."""
        if not outputs or not inputs:
            return [None] * len(inputs)
        # Edges, unlike tensors, do not send this call through the mode, which would switch it off.
        roots, targets = [GradientEdge(*e) for e in outputs], [GradientEdge(*e) for e in inputs]
        with self.replaying():
            return torch.autograd.grad(roots, targets, seeds, keep, create_graph, allow_unused=True)

    @contextmanager
    def replaying(self) -> Iterator[None]:
        """Let checkpointed regions run again as they ran first, and leave no mark."""
        replay = Trace(self.method, self.whole, self.precision)
        try:
            with kernels(self.method), replay:
                yield
        finally:
            restore(replay.statistics)

    def grad_again(
        self, gradients: Sequence[Tensor], inputs: Sequence[Edge], vectors: Sequence[Tensor]
    ) -> Sequence[Tensor | None]:
        """The gradient of Σ ⟨gradients, vectors⟩. None stands for zero."""
        seeds = [v.to(g.dtype) for g, v in zip(gradients, vectors, strict=True) if g.requires_grad]
        try:
            return self.grad(edges_of(*gradients), inputs, seeds)
        except RuntimeError as error:
            if not internals.lacks_derivative(error):
                raise
            raise NoSecondDerivativeError(
                f"an operation has no second derivative ({error}); {REMEDY}"
            ) from error

    def gradients(
        self, outputs: Sequence[Edge], seeds: Sequence[Tensor], **options: bool
    ) -> list[tuple[Leaf, Tensor]]:
        """Each leaf that has a gradient, with it. The options are those of `grad`."""
        found = survey(outputs)
        refuse_reentrant(found)
        leaves = self.leaves(found.leaves)
        grads = self.grad(outputs, edges_of(*(leaf.tensor for leaf in leaves)), seeds, **options)
        # Such a function cuts the graph, so its share of a product would just be missing.
        if options.get("create_graph") and "Error" in survey(edges_of(*grads)).nodes.values():
            raise RuntimeError(
                f"a custom autograd function marked once_differentiable has no curvature; {REMEDY}"
            )
        return [(leaf, g) for leaf, g in zip(leaves, grads, strict=True) if g is not None]

    def loss_gradient(self, **options: bool) -> list[tuple[Leaf, Tensor]]:
        return self.gradients(edges_of(self.loss), [torch.ones_like(self.loss)], **options)


def restore(statistics: list[tuple[Tensor, Tensor]]) -> None:
    for tensor, before in reversed(statistics):
        tensor.data.copy_(before)  # `.data`, since a graph still in use has saved the tensor


@contextmanager
def kernels(method: Method) -> Iterator[None]:
    """Compiled graphs hide their layers, and fused kernels have no second derivative."""
    with torch.compiler.set_stance("force_eager"):
        if not method.twice:
            yield
            return
        cudnn, torch.backends.cudnn.enabled = torch.backends.cudnn.enabled, False
        try:
            with sdpa_kernel(SDPBackend.MATH):
                yield
        finally:
            torch.backends.cudnn.enabled = cudnn
