"""Which example each token of a layer belongs to.

Shapes cannot say, so it is measured: a second backward pass multiplies example i's seed by 2ⁱ.
Powers of two scale floating-point numbers exactly, even in bfloat16, so a token's gradient grows
by exactly its owner's factor. Any other change shows that the examples are coupled.
"""

import math
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor
from torch.autograd.graph import Node

from newtoncg.optim import internals
from newtoncg.optim.closures.graph import RESHAPES, Survey, shape_of, sources
from newtoncg.optim.closures.space import working_dtype
from newtoncg.optim.closures.trace import Tap, UncacheableError

_BASE = 64  # owners told apart by one pass; 2⁶³ leaves float32 room to spare
_VANISHED = 1e-30  # a gradient this small may have lost bits to underflow
_LAYOUTS = ("batch-first", "time-first")


@dataclass(frozen=True)
class Owners:
    """The examples of one layer's tokens: by a regular `layout`, or as `measured` (-1: none)."""

    examples: int
    tokens: int
    device: torch.device
    layout: str | None = None
    measured: Tensor | None = None

    @cached_property
    def index(self) -> Tensor:
        if self.measured is not None:
            return self.measured
        places = torch.arange(self.tokens, device=self.device)
        if self.layout == "time-first":
            return places % self.examples
        return places // max(1, self.tokens // self.examples)

    def group(self, values: Tensor) -> Tensor:
        """Turn (tokens, features) into (examples, time, features), padded with zeros."""
        time = self.tokens // self.examples
        if self.layout == "batch-first":
            return values.unflatten(0, (self.examples, time))
        if self.layout == "time-first":
            return values.unflatten(0, (time, self.examples)).transpose(0, 1)
        tokens, owners, times, longest = self._places
        grouped = values.new_zeros(self.examples, longest, values.shape[1])
        return grouped.index_put_((owners, times), values[tokens])

    @cached_property
    def _places(self) -> tuple[Tensor, Tensor, Tensor, int]:
        owners, tokens = self.index.sort(stable=True)
        owners, tokens = owners[owners >= 0], tokens[owners >= 0]
        counts = owners.bincount(minlength=self.examples)
        times = torch.arange(len(owners), device=self.device) - (counts.cumsum(0) - counts)[owners]
        return tokens, owners, times, int(counts.max())


class Ownership:
    """Measures owners, and remembers the layouts that have always fitted each layer."""

    def __init__(self) -> None:
        self._layouts: dict[Hashable, set[str]] = {}

    def recall(
        self, taps: Sequence[Tap], deltas: Sequence[Tensor], count: int
    ) -> list[Owners] | None:
        """The owners, if every layer's follow from its shape."""
        recalled = []
        for tap, delta in zip(taps, deltas, strict=True):
            layouts = self._layouts.get(tap.key, set())
            certain = len(layouts) == 1 or (layouts and len(delta) == count)
            if count > 1 and (len(delta) % count or not certain):
                return None
            layout = "batch-first" if count in (1, len(delta)) else next(iter(layouts))
            recalled.append(Owners(count, len(delta), delta.device, layout))
        return recalled

    def measure(
        self,
        taps: Sequence[Tap],
        deltas: Sequence[Tensor],
        count: int,
        backpropagate: Callable[[Tensor], Sequence[Tensor]],
        precision: torch.dtype,
    ) -> list[Owners]:
        """`backpropagate(factors)` returns `deltas` again, with each example's seed scaled.

        `precision` is the coarsest that the pass computes in.
        """
        examples = torch.arange(count, device=deltas[0].device)
        indices = [examples.new_zeros(len(delta)) for delta in deltas]
        unit = 1
        while unit < count:
            scaled = backpropagate(2.0 ** (examples // unit % _BASE))
            # From the top down, so that a coupling is blamed on the layer nearest to it.
            for tap, index, *pair in reversed(
                list(zip(taps, indices, deltas, scaled, strict=True))
            ):
                index += unit * _exponents(tap, precision, *pair)
            unit *= _BASE
        return [
            self._learn(tap, index.masked_fill(vanished(delta), -1), count)
            for tap, index, delta in zip(taps, indices, deltas, strict=True)
        ]

    def _learn(self, tap: Tap, index: Tensor, count: int) -> Owners:
        if (index >= count).any():
            raise _coupled(tap)
        regular = [Owners(count, len(index), index.device, layout) for layout in _LAYOUTS]
        fitting = [
            owners
            for owners in regular
            if not len(index) % count and ((owners.index == index) | (index < 0)).all()
        ]
        if (index > 0).any():
            layouts = self._layouts.setdefault(tap.key, set(_LAYOUTS))
            layouts.intersection_update(owners.layout for owners in fitting)
        return fitting[0] if fitting else Owners(count, len(index), index.device, measured=index)


def vanished(delta: Tensor) -> Tensor:
    """Which tokens have no gradient to speak of: padding, and the far past of an RNN."""
    return _largest(delta) < _VANISHED


def _largest(values: Tensor) -> Tensor:
    """Each row's largest magnitude, with no copy of the tensor."""
    return values.amax(1).maximum(values.amin(1).neg_())


def _exponents(tap: Tap, precision: torch.dtype, delta: Tensor, scaled: Tensor) -> Tensor:
    """For each token, the k with `scaled` = 2ᵏ · `delta`."""
    dtype = working_dtype([delta])
    new, old = _largest(scaled), _largest(delta)
    exponents = (new.to(dtype).log2() - old.to(dtype).log2()).round()
    exponents = exponents.masked_fill(old < _VANISHED, _BASE - 1).clamp(0, _BASE - 1)
    operands = delta, scaled, (-(2.0**-exponents)).to(delta.dtype)[:, None]
    quarters = zip(*(operand.chunk(4) for operand in operands), strict=True)  # to save memory
    error = torch.stack([torch.addcmul(*quarter).norm() for quarter in quarters]).norm()
    # Not zero: kernels that add in no fixed order round differently each time.
    rounding = torch.finfo(precision).eps ** 0.5 * delta.norm()
    if not error <= rounding + _VANISHED * delta.numel():
        raise _coupled(tap)
    return exponents.long()


def _coupled(tap: Tap) -> UncacheableError:
    return UncacheableError(
        f"an operation after {tap.layer} mixes the examples of a batch (the rows of the outputs)"
    )


def rectangular(found: Survey, taps: Sequence[Tap], deltas: Sequence[Tensor], count: int) -> bool:
    """Whether each layer's tokens somewhere take a shape with a dimension for the examples.

    Texts laid end to end do not, though their number may happen to be a multiple of `count`.
    """
    shapes = {shape_of((node, 0))[:-1] for node, name in found.nodes.items() if name in RESHAPES}
    sizes = {count} | {math.prod(shape) for shape in shapes if count in shape}
    return all(
        len(delta) in sizes or count in shape_of(tap.edge)[:-1][:2]
        for tap, delta in zip(taps, deltas, strict=True)
    )


_MOVERS = ("Index", "Gather", "Scatter", "Take", "Put", "Sort", "Topk", "Embedding", "Select")


def may_reorder(found: Survey, count: int) -> bool:
    """Whether some operation may move examples by their data, as sorting them by length does.

    Owners can then change between two steps of equal shapes, and must be measured each time.
    """
    for node, name in found.nodes.items():
        if name.startswith((*_MOVERS, "Unbind", "MaskedSelect", "MaskedScatter", "PackPadded")):
            shape = shape_of(sources(node)[0])
            moved = _moved_dimensions(node, name, shape)
            if moved is None or count not in shape[:-1] or any(shape[d] == count for d in moved):
                return True
    return False


def _moved_dimensions(node: Node, name: str, shape: tuple[int, ...]) -> list[int] | None:
    """The dimensions along which an operation picks from its input, if that is known."""
    if name in ("Gather", "IndexSelect", "Select", "Unbind", "Sort", "Topk"):
        return [internals.saved_dimension(node) % len(shape)]
    if name != "Index":
        return None
    indices = internals.saved_indices(node)
    if any(index is not None and index.dtype in (torch.bool, torch.uint8) for index in indices):
        return None
    return [
        dim
        for dim, index in enumerate(indices)
        if index is not None
        and not index.flatten().equal(torch.arange(shape[dim], device=index.device))
    ]
