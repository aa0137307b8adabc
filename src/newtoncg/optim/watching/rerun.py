"""Running a recorded pass again, as often as needed, with the same result and no mark."""

import random
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager

import torch
from torch import Tensor, nn

from newtoncg.optim.devices import Generators
from newtoncg.optim.watching.watcher import unrecorded


def repeatable(
    compute: Callable[[], Tensor], device: torch.device, modules: Sequence[nn.Module] = ()
) -> Callable[[], Tensor]:
    """Wrap a computation so that it leaves the generators and these modules as it found them."""
    every = list(dict.fromkeys(inner for module in modules for inner in module.modules()))

    def run() -> Tensor:
        with ExitStack() as undo:
            undo.enter_context(_same_numbers(device))
            # A compiled graph hides its layers, and would be compiled again for such a pass.
            undo.enter_context(torch.compiler.set_stance("force_eager"))
            undo.enter_context(unrecorded())
            for module in every:
                undo.enter_context(_unchanged(module))
            try:
                return compute()
            except RuntimeError as error:
                if torch.is_grad_enabled() or isinstance(error, torch.OutOfMemoryError):
                    raise
                raise RuntimeError(
                    "NewtonCG sizes its steps by running the forward pass again with no graph, "
                    "and that failed. If the model calls torch.autograd.grad, move that call out "
                    f"to the loop. The error was: {error}"
                ) from error

    return run


@contextmanager
def _same_numbers(device: torch.device) -> Iterator[None]:
    numpy = sys.modules.get("numpy.random")
    generators, python, other = Generators(device), random.getstate(), numpy and numpy.get_state()
    try:
        yield
    finally:
        generators.restore()
        random.setstate(python)
        if numpy:
            numpy.set_state(other)


@contextmanager
def _unchanged(module: nn.Module) -> Iterator[None]:
    """Keep a module's attributes and buffers, as a carried state and BatchNorm's statistics."""
    attributes = dict(vars(module))
    lists = [(value, list(value)) for value in attributes.values() if type(value) is list]
    generators = [(g, g.get_state()) for g in attributes.values() if type(g) is torch.Generator]
    buffers = [(name, t, t.clone()) for name, t in module.named_buffers(recurse=False)]
    try:
        yield
    finally:
        vars(module).clear()
        vars(module).update(attributes)
        for value, items in lists:
            value[:] = items
        for generator, state in generators:
            generator.set_state(state)
        for name, buffer, values in buffers:
            setattr(module, name, buffer)
            buffer.data.copy_(values)  # `.data`, since a graph still in use may have saved it
        if hasattr(module, "reshard"):  # FSDP keeps whole copies of the weights after such a pass
            module.reshard()  # type: ignore[operator]
