"""An LSTM from ordinary operations, for a device whose own kernel has no second derivative."""

from collections.abc import Sequence
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from newtoncg.optim import internals


def lstm(input: Tensor, *args: Any) -> Any:
    """As `torch.lstm`. Sequences of different lengths are left to that, as it fuses none."""
    packing, settings, batch_first = internals.recurrent_arguments(args)
    (hidden, cell), weights, biased, layers, dropout, training, bidirectional = settings
    if packing is not None:
        if packing[0] != packing[-1]:
            return NotImplemented
        input = input.unflatten(0, (len(packing), -1))
    steps, directions = input.transpose(0, 1) if batch_first else input, 1 + bidirectional
    each, finals = len(weights) // (layers * directions), []
    for layer in range(layers):
        steps, outputs = F.dropout(steps, dropout, training) if layer else steps, []
        for direction in range(directions):
            number = layer * directions + direction
            own = list(weights[number * each : (number + 1) * each])
            own[2:2] = [] if biased else [None, None]
            inputs = steps.flip(0) if direction else steps
            states, last = _run(inputs, hidden[number], cell[number], own)
            outputs.append(states.flip(0) if direction else states)
            finals.append((states[-1], last))
        steps = torch.cat(outputs, 2)
    steps = steps.transpose(0, 1) if batch_first else steps
    output = steps if packing is None else steps.flatten(0, 1)
    return output, *map(torch.stack, zip(*finals, strict=True))


def _run(
    steps: Tensor, hidden: Tensor, cell: Tensor, weights: Sequence[Any]
) -> tuple[Tensor, Tensor]:
    """One layer in one direction. Return every hidden state, and the last cell state."""
    w_ih, w_hh, b_ih, b_hh, *projection = weights
    states = []
    for projected in F.linear(steps, w_ih, b_ih):
        admit, keep, new, emit = (projected + F.linear(hidden, w_hh, b_hh)).chunk(4, 1)
        cell = keep.sigmoid() * cell + admit.sigmoid() * new.tanh()
        hidden = emit.sigmoid() * cell.tanh()
        hidden = F.linear(hidden, *projection) if projection else hidden
        states.append(hidden)
    return torch.stack(states), cell
