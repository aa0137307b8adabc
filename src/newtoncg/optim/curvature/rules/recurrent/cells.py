"""One time step of each recurrent cell, forward and backward, outside autograd.

`gates` is the step's projected input, (rows, gates · width), and is overwritten with what the
backward step needs. It has the hidden bias added already, except in a GRU. The backward step
turns `carry`, the gradients of the new states, into those of the old ones, in place. It writes the
gradients of the input projection and of the hidden one, which are one tensor except in a GRU.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import torch
from torch import Tensor

from newtoncg.optim.internals import sigmoid_backward, tanh_backward

States = Sequence[Tensor]


@dataclass(frozen=True)
class Cell:
    """
    Attributes:
        forward: (gates, old states, weightᵀ, bias) ↦ new states, then anything else to save.
        backward: (gates, old states, what `forward` returned, weight, carry, input gradient,
            hidden gradient).
        gated_bias: Whether the hidden projection is gated before it joins the input's.
        plain: Whether `forward` overwrites `gates` with the new state itself.
    """

    forward: Callable[[Tensor, States, Tensor, Tensor], States]
    backward: Callable[[Tensor, States, States, Tensor, States, Tensor, Tensor], None]
    gated_bias: bool = False
    plain: bool = False


def _plain_forward(
    activate: Callable[[Tensor], Tensor], gates: Tensor, old: States, weight: Tensor, _: Tensor
) -> States:
    return (activate(gates.addmm_(old[0], weight)),)


def _tanh_step_back(
    gates: Tensor, old: States, new: States, weight: Tensor, carry: States, out: Tensor, _: Tensor
) -> None:
    torch.mm(tanh_backward(carry[0], gates, grad_input=out), weight, out=carry[0])


def _relu_step_back(
    gates: Tensor, old: States, new: States, weight: Tensor, carry: States, out: Tensor, _: Tensor
) -> None:
    torch.mm(torch.mul(carry[0], gates > 0, out=out), weight, out=carry[0])


def _lstm_forward(gates: Tensor, old: States, weight: Tensor, _: Tensor) -> States:
    enter, forget, candidate, leave = gates.addmm_(old[0], weight).chunk(4, 1)
    proposal = candidate.contiguous().tanh()  # several times faster than on the strided view
    gates.sigmoid_()
    memory = (forget * old[1]).addcmul_(enter, proposal)
    squashed = memory.tanh()
    return leave * squashed, memory, squashed, proposal


def _lstm_step_back(
    gates: Tensor, old: States, new: States, weight: Tensor, carry: States, out: Tensor, _: Tensor
) -> None:
    enter, forget, _candidate, leave = gates.chunk(4, 1)
    to_enter, to_forget, to_candidate, to_leave = out.chunk(4, 1)
    to_hidden, to_memory = carry
    squashed, proposal = new[2:]
    torch.mul(to_hidden, squashed, out=to_leave)
    to_memory += tanh_backward(to_hidden.mul_(leave), squashed, grad_input=to_hidden)
    torch.mul(to_memory, proposal, out=to_enter)
    torch.mul(to_memory, old[1], out=to_forget)
    sigmoid_backward(out, gates, grad_input=out)
    tanh_backward(to_memory * enter, proposal, grad_input=to_candidate)
    to_memory *= forget
    torch.mm(out, weight, out=to_hidden)


def _gru_forward(gates: Tensor, old: States, weight: Tensor, bias: Tensor) -> States:
    split = 2 * len(weight)
    hidden = torch.addmm(bias, old[0], weight)
    reset, update = gates[:, :split].add_(hidden[:, :split]).sigmoid_().chunk(2, 1)
    recalled = hidden[:, split:]
    proposal = torch.addcmul(gates[:, split:], reset, recalled).tanh_()
    return torch.lerp(proposal, old[0], update), proposal, recalled


def _gru_step_back(
    gates: Tensor,
    old: States,
    new: States,
    weight: Tensor,
    carry: States,
    out: Tensor,
    hidden_out: Tensor,
) -> None:
    reset, update, _ = gates.chunk(3, 1)
    to_reset, to_update, to_proposal = out.chunk(3, 1)
    (to_hidden,), (_, proposal, recalled) = carry, new
    sigmoid_backward(to_hidden * (old[0] - proposal), update, grad_input=to_update)
    kept = to_hidden * update
    tanh_backward(to_hidden - kept, proposal, grad_input=to_proposal)
    sigmoid_backward(to_proposal * recalled, reset, grad_input=to_reset)
    hidden_out.copy_(out)[:, 2 * weight.shape[1] :] *= reset
    torch.addmm(kept, hidden_out, weight, out=to_hidden)


TANH = Cell(partial(_plain_forward, Tensor.tanh_), _tanh_step_back, plain=True)
RELU = Cell(partial(_plain_forward, Tensor.relu_), _relu_step_back, plain=True)
LSTM = Cell(_lstm_forward, _lstm_step_back)
GRU = Cell(_gru_forward, _gru_step_back, gated_bias=True)
