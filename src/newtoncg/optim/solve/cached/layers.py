"""The layers that the cached path knows: `Linear`, and `RNN` and `RNNCell`, taken apart into it.

The stock kernels keep their inner gradients to themselves, and a loop of ordinary operations spends
most of its time on autograd's graph. So each direction of each layer is one node here. Tokens are
in packed order: all rows of the first time step, then of the second, with `sizes` never growing.
"""

from collections.abc import Sequence
from functools import partial
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.autograd.function import Function, once_differentiable

from newtoncg.optim import internals
from newtoncg.optim.closures import guards
from newtoncg.optim.closures.graph import edges_of
from newtoncg.optim.closures.trace import Rule, Tap, Trace


def tap(trace: Trace, layer: str, output: Tensor, inputs: Tensor, **weights: Tensor | None) -> None:
    """Record a linear layer. A weight that is computed from parameters counts as an input."""
    uses = {kind: i for kind, w in weights.items() if (i := trace.index_of(w)) is not None}
    if uses:
        sources = edges_of(inputs, *(w for kind, w in weights.items() if kind not in uses))
        held = inputs.detach(), internals.version_of(inputs)
        trace.taps.append(Tap(layer, edges_of(output)[0], sources, uses, *held))


def linear(trace: Trace, input: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    plain = weight.ndim == 2 and (bias is None or bias.shape == weight.shape[:1])
    if not plain or input.layout != torch.strided or input.is_nested:
        return F.linear(input, weight, bias)
    tokens = input.reshape(-1, input.shape[-1])
    output = F.linear(tokens, weight, bias)
    tap(trace, "linear", output, tokens, weight=weight, bias=bias)
    return output if input.ndim == 2 else output.view(*input.shape[:-1], len(weight))


def _network(relu: bool, trace: Trace, input: Tensor, *args: Any) -> Any:
    packing, settings, batch_first = internals.recurrent_arguments(args)
    hx, weights, biased, layers, dropout, training, bidirectional = settings
    if not input.numel() or all(trace.index_of(weight) is None for weight in weights):
        return guards.RULES[torch.rnn_tanh](trace, input, *args)
    directions, each, batch = 1 + bidirectional, 4 if biased else 2, hx.shape[1]
    sizes = [batch] * input.shape[batch_first] if packing is None else packing.tolist()
    trace.ragged |= sizes[-1] != batch
    trace.recurrence = max(trace.recurrence, len(sizes))

    finals = []
    for layer in range(layers):
        input, outputs = F.dropout(input, dropout, training) if layer else input, []
        for direction in range(directions):
            number = layer * directions + direction
            own: Sequence[Any] = [*weights[number * each : (number + 1) * each], None, None]
            projected = linear(trace, input, own[0], own[2])
            if batch_first and not layer:  # projected first, as the input is often the wider
                projected = projected.transpose(0, 1)
            run = _Run(relu, sizes, reverse=bool(direction))
            output, final = _scan(trace, run, projected.flatten(0, -2), hx[number], own[1], own[3])
            outputs.append(output)
            finals.append(final)
        input = torch.cat(outputs, 1) if bidirectional else outputs[0]

    output = input.unflatten(0, (len(sizes), batch)) if packing is None else input
    return output.transpose(0, 1) if batch_first else output, torch.stack(finals)


def _cell(relu: bool, trace: Trace, input: Tensor, hx: Tensor, *weights: Any) -> Any:
    guards.cell(trace, input, hx, *weights)
    w_ih, w_hh, b_ih, b_hh, *_ = *weights, None, None
    summed = linear(trace, input, w_ih, b_ih) + linear(trace, hx, w_hh, b_hh)
    return summed.relu() if relu else summed.tanh()


def _scan(
    trace: Trace, run: "_Run", projected: Tensor, first: Tensor, weight: Tensor, bias: Tensor | None
) -> tuple[Tensor, Tensor]:
    """Return the states, (tokens, width), and each sequence's last.

    Slicing those out would make a gradient of the whole size for a model that reads only them.
    """
    with torch.no_grad(), torch.autocast(weight.device.type, enabled=False), internals.unwatched():
        before = run.forward(projected, first.detach().to(weight.dtype), weight.detach(), bias)
    hidden = _HiddenProjection.apply(before, weight, bias)
    trace.held.append(hidden)
    tap(trace, "a recurrent layer", hidden, before, weight=weight, bias=bias)
    return _Scan.apply(run, projected, hidden, first)


class _Run:
    """The passes over time, outside autograd."""

    def __init__(self, relu: bool, sizes: list[int], reverse: bool) -> None:
        self._relu, self._sizes, self._order = relu, sizes, -1 if reverse else 1

    def forward(self, inputs: Tensor, first: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        """Return the state that each token met."""
        rows, forwards = len(first), self._order == 1
        # With equal lengths, the states before and after each token are views one step apart.
        history = first.new_empty(rows + len(inputs), first.shape[1])
        before, self.states = (history[:-rows], history[rows:])[:: self._order]
        history[slice(rows) if forwards else slice(-rows, None)] = first
        torch.add(inputs, 0 if bias is None else bias.detach(), out=self.states)
        self._weight, transposed, met = weight, weight.T.contiguous(), []
        ragged, state = self._sizes[-1] != rows, first.clone()
        for new in self._steps(self.states):
            old = state[: len(new)].clone() if ragged else state
            new.addmm_(old, transposed)
            new.relu_() if self._relu else new.tanh_()
            if ragged:  # A row of `state` rests before its sequence begins, and after it ends.
                state[: len(new)] = new
                met.append(old)
            else:
                state = new
        self.last = state
        return torch.cat(met[:: self._order]) if ragged else before

    def backward(self, of_states: Tensor | None, of_last: Tensor | None) -> tuple[Tensor, Tensor]:
        """Return the gradients of the projected inputs and of the first state."""
        deltas, total = torch.empty_like(self.states), torch.zeros_like(self.last)
        if of_last is not None:
            total.copy_(of_last)
        given = None if of_states is None else self._steps(of_states)
        steps = zip(self._steps(self.states), self._steps(deltas), strict=True)
        for time, (state, delta) in reversed(list(enumerate(steps))):
            carry = total if state.shape == total.shape else total[: len(state)]
            if given is not None:
                carry.add_(given[time])
            if self._relu:
                torch.mul(carry, state > 0, out=delta)
            else:
                internals.tanh_backward(carry, state, grad_input=delta)
            torch.mm(delta, self._weight, out=carry)
        return deltas, total

    def _steps(self, tokens: Tensor) -> Sequence[Tensor]:
        return tokens.split_with_sizes(self._sizes)[:: self._order]


class _Scan(Function):
    @staticmethod
    def forward(ctx: Any, run: _Run, projected: Tensor, hidden: Tensor, first: Tensor) -> Any:
        ctx.run = run
        ctx.set_materialize_grads(False)
        return run.states.clone(), run.last.clone()

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, *grads: Tensor | None) -> Any:
        with internals.unwatched():  # the trace would look at every one of these calls
            deltas, of_first = ctx.run.backward(*grads)
        return None, deltas, deltas, of_first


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


RULES: dict[Any, Rule] = {
    F.linear: linear,
    torch.rnn_tanh: partial(_network, False),
    torch.rnn_relu: partial(_network, True),
    torch.rnn_tanh_cell: partial(_cell, False),
    torch.rnn_relu_cell: partial(_cell, True),
}
