"""The running metric M, and the gradient's running mean.

For each weight matrix, M is the gradient's root mean square in the eigenbasis of the gradient's
two Kronecker factors, as in SOAP (Vyas et al., 2024). Vectors, lookup tables and long sides keep
the plain basis, where M is Adam's denominator.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import torch
from torch import Tensor

from newtoncg.optim import internals
from newtoncg.optim.curvature.space import working_dtype
from newtoncg.optim.step.constants import CONSTANTS
from newtoncg.optim.step.entries import Entry
from newtoncg.optim.step.intake import Intake
from newtoncg.optim.step.progress import Progress
from newtoncg.optim.step.stack import SIDES, Stack, rotated_sides
from newtoncg.optim.step.update import move_

_MOMENTS = ("momentum", "second_moment")
# A bundle needs four more copies of itself for a moment, and some twenty kernels whatever its size.
_SMALL_BUNDLE, _BUNDLES = 2**20, 6

Moves = tuple[list[Entry], list[Tensor]]


def moment_decay(entry: Entry) -> float:
    """A table that is updated only where it is read forgets nothing between two reads."""
    forgets = entry.state.get("table") and entry.rows is None
    return CONSTANTS.table_decay if forgets else CONSTANTS.moment_decay


class Bundle:
    """Tensors of one age and kind, end to end in flat vectors, so that one kernel serves them all.

    The states of whole parameters hold views of those vectors. Others are copied in and out.
    """

    def __init__(self, stacks: Sequence[tuple[tuple[str, ...], list[Entry]]]) -> None:
        self.entries = [entry for _, entries in stacks for entry in entries]
        self._stacks, self._size = [], 0
        for sides, entries in stacks:
            states = [entry.state for entry in entries]
            self._stacks.append(Stack(states, entries[0].gradient.shape, sides, self._size))
            self._size = self._stacks[-1].span.stop
        first = self.entries[0]
        self._direct, self._lazy = first.direct, first.rows is not None
        self._decay = moment_decay(first)
        self._like = torch.empty(0, dtype=working_dtype([first.param]), device=first.param.device)
        self._moments = [self._gathered(name) for name in _MOMENTS]
        self._moment_views = [self._views(moment) for moment in self._moments]
        self._rotated = bool(self._stacks[0].sides)
        self._plain = (
            self._direct
            and not self._rotated
            and all(
                entry.param.dtype == self._like.dtype and entry.param.is_contiguous()
                for entry in self.entries
            )
        )

    def advance(self, intake: Intake, sizes: list[float] | None) -> None:
        """Take in the gradients and, given sizes, move each tensor by its own times M⁻¹m."""
        step = self.entries[0].state.get("step", 0) + 1
        adam = partial(
            internals.fused_adam_,
            step=self._like.new_full((), step, dtype=torch.float32),
            betas=(intake.momentum, self._decay),
            eps=intake.floor,
            unless=intake.unless,
        )
        if self._plain:
            self._advance_in_place(adam, intake, sizes or [0.0] * len(self.entries))
        else:
            direction = self._turned_direction(adam, intake, step)
            if sizes:
                move_(*self._moves(direction), sizes)
        if _refresh_is_due(step):
            for stack in self._stacks:
                stack.refresh(*self._moments)
        self._commit(step)

    def _advance_in_place(
        self, adam: Callable[..., None], intake: Intake, sizes: list[float]
    ) -> None:
        """With no basis this is a step of Adam, and its kernel needs no copy of the direction."""
        gradients = [entry.gradient.contiguous() for entry in self.entries]
        params = [entry.param for entry in self.entries]
        scaled = internals.foreach_mul(gradients, intake.scale)
        alike = defaultdict(list)
        for size, *tensors in zip(sizes, params, scaled, *self._moment_views, strict=True):
            alike[size].append(tensors)
        for size, rows in alike.items():
            adam(*zip(*rows, strict=True), lr=size)

    def _turned_direction(self, adam: Callable[..., None], intake: Intake, step: int) -> Tensor:
        """M⁻¹m, in the bases."""
        momentum, second_moment = self._moments
        gradient = self._gradient(intake).nan_to_num_(0, 0, 0)
        for stack in self._stacks:
            if _factors_are_due(step):
                stack.track(gradient)
            stack.rotate_(gradient)
        if self._rotated or self._lazy:
            # The kernel takes the gradient into the mean again, which gives Nesterov's momentum.
            momentum = momentum.lerp_(gradient, intake.finite * (1 - intake.momentum)).clone()
        if self._lazy:  # A row stands still until it is read again, so momentum would hold it back.
            adam = partial(adam, betas=(0.0, self._decay))
        direction = torch.zeros_like(gradient)
        adam([direction], [gradient], [momentum], [second_moment], lr=-1.0)
        return direction

    def recall(self, intake: Intake) -> Moves:
        """The direction of the earlier gradients alone or, if there were none, of this one."""
        if step := self.entries[0].state.get("step", 0):
            mean = self._moments[0] / (1 - intake.momentum**step)
            root = (self._moments[1] / (1 - self._decay**step)).sqrt_()
        else:
            mean = self._gradient(intake)
            root = mean.abs()
        return self._moves(mean.div_(root.add_(intake.floor)))

    def is_current(self) -> bool:
        """Whether the states still hold its views: tools may move or replace them."""
        held = (entry.state.get("momentum") for entry in self.entries)
        return all(t is not None and internals.base_of(t) is self._moments[0] for t in held)

    def _views(self, vector: Tensor) -> list[Tensor]:
        return [view for stack in self._stacks for view in stack.views(vector)]

    def _gradient(self, intake: Intake) -> Tensor:
        vector = self._like.new_empty(self._size)
        gradients = [entry.gradient for entry in self.entries]
        if not self._direct:
            gradients = [e.gradient if self._lazy else e.read(e.gradient) for e in self.entries]
        internals.foreach_copy_(self._views(vector), gradients)
        return vector.mul_(intake.scale)

    def _moves(self, direction: Tensor) -> Moves:
        for stack in self._stacks:
            stack.rotate_(direction, back=True)
            stack.level_(direction)
        return self.entries, self._views(direction)

    def _gathered(self, name: str) -> Tensor:
        vector = self._like.new_zeros(self._size)
        for entry, view in zip(self.entries, self._views(vector), strict=True):
            if name in entry.state:
                view.copy_(entry.read(entry.state[name]))
            if self._direct:
                entry.state[name] = view
        return vector

    def _commit(self, step: int) -> None:
        for entry in self.entries:
            entry.state["step"] = step
        if not self._direct:
            for name, views in zip(_MOMENTS, self._moment_views, strict=True):
                for entry, view in zip(self.entries, views, strict=True):
                    entry.store(name, view)


class Metric:
    """Sorts a step's entries into bundles, and keeps those that the next step can use again."""

    def __init__(self) -> None:
        self._key: Any = None
        self._kept: list[Bundle] = []

    def bundles(self, entries: Sequence[Entry], progress: Progress) -> Iterator[Bundle]:
        """Yield them one by one: a sharded model's are whole on each rank only for that moment."""
        longest_side = (
            progress.longest_side or CONSTANTS.sides[0 if progress.planner.solving else -1]
        )
        direct = {id(entry.param): entry for entry in entries if entry.direct}
        key = longest_side, tuple(direct)
        if key != self._key or not all(bundle.is_current() for bundle in self._kept):
            self._kept.clear()
            self._key = key
            self._kept += map(Bundle, _sorted(list(direct.values()), longest_side))
        for bundle in self._kept:
            bundle.entries = [direct[id(entry.param)] for entry in bundle.entries]
            yield bundle
        if len(direct) < len(entries):
            others = [entry for entry in entries if id(entry.param) not in direct]
            yield from map(Bundle, _sorted(others, longest_side))

    def release(self) -> None:
        """Let go of the step's gradients."""
        for bundle in self._kept:
            for entry in bundle.entries:
                entry.gradient = entry.param


def _sorted(
    entries: Sequence[Entry], longest_side: int
) -> Iterator[list[tuple[tuple[str, ...], list[Entry]]]]:
    """Yield each bundle's stacks, as their rotated sides and entries."""
    room = max(_SMALL_BUNDLE, sum(entry.gradient.numel() for entry in entries) // _BUNDLES)
    kinds: dict[Any, dict[Any, list[Entry]]] = defaultdict(lambda: defaultdict(list))
    for entry in entries:
        state, lazy = entry.state, entry.rows is not None
        wanted = (
            () if lazy or state.get("table") else rotated_sides(entry.param.shape, longest_side)
        )
        held = tuple(name for name in state if name.startswith(SIDES))
        sides = tuple(s for s in SIDES if not lazy and (s in wanted or f"{s}_basis" in held))
        dtype = working_dtype([entry.param])
        kind = state.get("step", 0), bool(sides), lazy, moment_decay(entry), dtype
        kinds[kind][sides, entry.gradient.shape, frozenset(held)].append(entry)
    for shapes in kinds.values():
        stacks: list[tuple[tuple[str, ...], list[Entry]]] = []
        size = 0
        for (sides, shape, _), alike in shapes.items():
            count = max(1, room // max(1, shape.numel()))
            for start in range(0, len(alike), count):
                stack = alike[start : start + count]
                if stacks and size + len(stack) * shape.numel() > room:
                    yield stacks
                    stacks, size = [], 0
                stacks.append((sides, stack))
                size += len(stack) * shape.numel()
        yield stacks


def _slowdown(step: int) -> int:
    """The factors settle as training goes on, and so are worked on less often."""
    return (
        1 if step <= 6 * CONSTANTS.refresh_gap else 2 if step <= 50 * CONSTANTS.refresh_gap else 4
    )


def _factors_are_due(step: int) -> bool:
    early = step <= CONSTANTS.unsettled_steps
    return early or not step % (CONSTANTS.factor_gap * _slowdown(step)) or _refresh_is_due(step)


def _refresh_is_due(step: int) -> bool:
    return step in CONSTANTS.first_refreshes or not step % (CONSTANTS.refresh_gap * _slowdown(step))
