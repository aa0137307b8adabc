"""`RNN`, `LSTM`, `GRU` and their cells, taken apart into linear layers and a scan."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from newtoncg.optim import internals
from newtoncg.optim.curvature.rules.linear import linear
from newtoncg.optim.curvature.rules.recurrent import cells
from newtoncg.optim.curvature.rules.recurrent.cells import Cell
from newtoncg.optim.curvature.rules.recurrent.scan import scan
from newtoncg.optim.curvature.tracing.taps import slot_of
from newtoncg.optim.curvature.tracing.trace import Rule, Trace


def _network(cell: Cell, trace: Trace, input: Tensor, *args: Any) -> Any:
    packing, settings, batch_first = internals.recurrent_arguments(args)
    hx, weights, biased, layers, dropout, training, bidirectional = settings
    initial = [hx] if isinstance(hx, Tensor) else hx
    directions, each = 1 + bidirectional, 4 if biased else 2
    projects = len(weights) != layers * directions * each  # an LSTM with proj_size
    if projects or not input.numel() or not any(slot_of(trace, weight) for weight in weights):
        return NotImplemented
    batch = initial[0].shape[1]
    sizes = [batch] * input.shape[batch_first] if packing is None else packing.tolist()
    trace.ragged |= sizes[-1] != batch

    finals = []
    for layer in range(layers):
        if layer:
            input = F.dropout(input, dropout, training)
        outputs = []
        for direction in range(directions):
            number = layer * directions + direction
            own: Sequence[Any] = [*weights[number * each : (number + 1) * each], None, None]
            projected = linear(trace, input, own[0], own[2])
            if batch_first and not layer:  # projected first, as the input is often the wider
                projected = projected.transpose(0, 1)
            start = [state[number] for state in initial]
            output, *final = scan(
                trace, cell, projected.flatten(0, -2), sizes, start, own[1], own[3], bool(direction)
            )
            outputs.append(output)
            finals.append(final)
        input = torch.cat(outputs, 1) if bidirectional else outputs[0]

    output = input.unflatten(0, (len(sizes), batch)) if packing is None else input
    return output.transpose(0, 1) if batch_first else output, *map(
        torch.stack, zip(*finals, strict=True)
    )


def _cell(
    cell: Cell,
    trace: Trace,
    input: Tensor,
    hx: Any,
    w_ih: Tensor,
    w_hh: Tensor,
    b_ih: Tensor | None = None,
    b_hh: Tensor | None = None,
) -> Any:
    if not len(input) or not any(slot_of(trace, weight) for weight in (w_ih, w_hh, b_ih, b_hh)):
        return NotImplemented
    initial = [hx] if isinstance(hx, Tensor) else hx
    projected = linear(trace, input, w_ih, b_ih)
    states = scan(trace, cell, projected, [len(input)], initial, w_hh, b_hh, reverse=False)[1:]
    return states[0] if isinstance(hx, Tensor) else states


RULES: dict[Any, Rule] = {
    torch.rnn_tanh: partial(_network, cells.TANH),
    torch.rnn_relu: partial(_network, cells.RELU),
    torch.lstm: partial(_network, cells.LSTM),
    torch.gru: partial(_network, cells.GRU),
    torch.rnn_tanh_cell: partial(_cell, cells.TANH),
    torch.rnn_relu_cell: partial(_cell, cells.RELU),
    torch.lstm_cell: partial(_cell, cells.LSTM),
    torch.gru_cell: partial(_cell, cells.GRU),
}
