"""The record of a forward pass, made by watching, and sometimes replacing, its PyTorch calls."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

import torch
from torch import Tensor
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.overrides import TorchFunctionMode

from newtoncg.optim.closures.graph import Edge, edges_of, gradient_edges, survey
from newtoncg.optim.closures.space import Reach

if TYPE_CHECKING:
    from newtoncg.optim.closures.losses import LossCall
    from newtoncg.optim.closures.taps import Tap

# Takes the trace and a call's arguments; returns its result, or NotImplemented to let it run.
Rule = Callable[..., Any]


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


@dataclass(eq=False)
class Trace(TorchFunctionMode):
    """The record of one forward pass."""

    method: Method
    whole: Mapping[int, Leaf]  # by the parameter's `id`
    precision: torch.dtype  # the coarsest that the pass computes in
    narrowed: list[Leaf] = field(default_factory=list)
    loss_calls: list["LossCall"] = field(default_factory=list)
    taps: list["Tap"] = field(default_factory=list)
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
        roots, targets = gradient_edges(outputs), gradient_edges(inputs)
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

    def loss_gradient(self, **options: bool) -> list[tuple[Leaf, Tensor]]:
        """Autograd's gradient of the loss, with the options of `grad`."""
        found = survey(edges_of(self.loss))
        refuse_reentrant(found.nodes.values())
        leaves = self.leaves(found.leaves)
        inputs = edges_of(*(leaf.tensor for leaf in leaves))
        grads = self.grad(edges_of(self.loss), inputs, [torch.ones_like(self.loss)], **options)
        return [(leaf, g) for leaf, g in zip(leaves, grads, strict=True) if g is not None]


def leaves_of(params: Sequence[Tensor]) -> dict[int, Leaf]:
    return {id(param): Leaf(index, None, param) for index, param in enumerate(params)}


def refuse_reentrant(operations: Iterable[str]) -> None:
    if "CheckpointFunction" in operations:
        raise RuntimeError(
            "reentrant checkpointing hides its parameters from torch.autograd.grad; "
            "pass use_reentrant=False to checkpoint()"
        )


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
