"""One direction of one recurrent layer, as a single node in autograd's graph.

The stock kernels keep their gate gradients to themselves, and a loop of ordinary operations
spends most of its time building and walking a graph. Tokens are in packed order: all rows of the
first time step, then of the second, with `sizes` never growing.
"""

from typing import Any

import torch
from torch import Tensor
from torch.autograd.function import Function, once_differentiable

from newtoncg.optim import internals
from newtoncg.optim.curvature.rules.linear import tap_linear
from newtoncg.optim.curvature.rules.recurrent.cells import Cell, States
from newtoncg.optim.curvature.tracing.trace import Trace


def scan(
    trace: Trace,
    cell: Cell,
    projected: Tensor,
    sizes: list[int],
    initial: States,
    weight: Tensor,
    bias: Tensor | None,
    reverse: bool,
) -> States:
    """From projected inputs (tokens, gates · width), return the outputs, then each final state.

    The outputs are (tokens, width). Slicing the final states out of them would make a gradient of
    that size, nearly all zeros, for a model that reads only those.
    """
    with torch.no_grad(), torch.autocast(weight.device.type, enabled=False):
        run = _Run(cell, projected, sizes, initial, weight, bias, reverse)
    hidden = _HiddenProjection.apply(run.before, weight, bias)
    trace.held.append(hidden)
    hidden = tap_linear(trace, "a recurrent layer", hidden, run.before, weight, bias)
    return _Scan.apply(run, projected, hidden, *initial)


class _Run:
    """The forward pass, and what the backward pass needs of it.

    Attributes:
        before: The hidden state that each token met, (tokens, width).
    """

    def __init__(
        self,
        cell: Cell,
        projected: Tensor,
        sizes: list[int],
        initial: States,
        weight: Tensor,
        bias: Tensor | None,
        reverse: bool,
    ) -> None:
        self.cell, self.sizes, self.order = cell, sizes, -1 if reverse else 1
        self.weight = weight.detach()
        bias = weight.new_zeros(len(weight)) if bias is None else bias.detach()
        projected = projected.to(weight.dtype)
        first = [state.detach().to(weight.dtype) for state in initial]
        before = None
        if cell.plain and sizes[0] == sizes[-1]:
            before, after = _overlapping(first[0], len(projected), reverse)
            self.gates = torch.add(projected, bias, out=after)
        else:
            self.gates = projected.clone() if cell.gated_bias else projected + bias
        self.old: list[States] = []
        self.new: list[States] = []
        states: States = first
        self._ended: list[States] = []
        rows, transposed = sizes[0], self.weight.T.contiguous()
        for size, gates in zip(sizes[:: self.order], self.steps(self.gates), strict=True):
            if size < rows:  # some sequences have ended or, read backwards, not yet begun
                if not reverse:
                    self._ended.append([state[size:] for state in states])
                states = [state[:size] for state in states]
            elif size > rows:  # read backwards, some begin here
                states = [torch.cat([s, f[rows:size]]) for s, f in zip(states, first, strict=True)]
            self.old.append(states)
            self.new.append(cell.forward(gates, states, transposed, bias))
            states, rows = self.new[-1][: len(first)], size
        self._ended.append(states)
        self.before = self.join([old[0] for old in self.old]) if before is None else before

    def steps(self, tokens: Tensor) -> States:
        return tokens.split_with_sizes(self.sizes)[:: self.order]

    def join(self, steps: list[Tensor]) -> Tensor:
        return torch.cat(steps[:: self.order])

    def results(self) -> tuple[Tensor, ...]:
        """Copies of the outputs, and of each sequence's states after its last step."""
        finals = map(torch.cat, zip(*reversed(self._ended), strict=True))
        return self.join([new[0] for new in self.new]), *finals

    def backward(self, of_outputs: Tensor | None, *of_finals: Tensor | None) -> tuple[Tensor, ...]:
        """Return the gradients of the projected input, the hidden projection and the states."""
        to_input = torch.empty_like(self.gates)
        to_hidden = torch.empty_like(self.gates) if self.cell.gated_bias else to_input
        totals = [self.gates.new_zeros(self.sizes[0], self.weight.shape[1]) for _ in of_finals]
        for total, grad in zip(totals, of_finals, strict=True):
            if grad is not None:
                total.copy_(grad)  # a row waits here until its sequence's last step is reached
        given = None if of_outputs is None else self.steps(of_outputs)
        gates, inputs = self.steps(self.gates), self.steps(to_input)
        hiddens = self.steps(to_hidden) if self.cell.gated_bias else inputs
        sizes, rows, carry = self.sizes[:: self.order], self.sizes[0], totals
        for t in reversed(range(len(sizes))):
            if sizes[t] != rows:
                rows = sizes[t]
                carry = [total[:rows] for total in totals]
            if given is not None:
                carry[0].add_(given[t])
            self.cell.backward(
                gates[t], self.old[t], self.new[t], self.weight, carry, inputs[t], hiddens[t]
            )
        return to_input, to_hidden, *totals


def _overlapping(first: Tensor, tokens: int, reverse: bool) -> tuple[Tensor, Tensor]:
    """Room for the states before and after each token, as two views that lie one step apart."""
    rows = len(first)
    history = first.new_empty(rows + tokens, first.shape[1])
    if reverse:
        history[tokens:] = first
        return history[rows:], history[:tokens]
    history[:rows] = first
    return history[:tokens], history[rows:]


class _Scan(Function):
    @staticmethod
    def forward(ctx: Any, run: _Run, projected: Tensor, hidden: Tensor, *initial: Tensor) -> Any:
        ctx.run = run
        ctx.set_materialize_grads(False)
        return run.results()

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, *grads: Tensor | None) -> Any:
        with internals.unwatched():  # the trace would look at every one of these calls
            return None, *ctx.run.backward(*grads)


class _HiddenProjection(Function):
    """Stands for `before · weightᵀ + bias`, which the run has already used, step by step.

    As a node of its own, it gives the projection's gradient an edge to be read from, and the
    weight's gradient is computed only when someone asks for it.
    """

    @staticmethod
    def forward(ctx: Any, before: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        ctx.before = before
        return before.new_empty_strided((len(before), len(weight)), (0, 0))

    @staticmethod
    def backward(ctx: Any, delta: Tensor) -> Any:
        return None, delta.T @ ctx.before, delta.sum(0) if ctx.needs_input_grad[2] else None
