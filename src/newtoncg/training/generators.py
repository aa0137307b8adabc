"""Seeding a run without disturbing the caller's random numbers."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress

import torch


@contextmanager
def generators_restored() -> Iterator[None]:
    """Put back all that `torch.manual_seed` reseeds: the CPU's generator, and every GPU's."""
    with ExitStack() as stack:
        stack.callback(torch.set_rng_state, torch.get_rng_state())
        if accelerator := torch.accelerator.current_accelerator(check_available=True):
            module = torch.get_device_module(accelerator)
            with suppress(RuntimeError):  # A forked process can neither read nor seed them.
                for index in range(module.device_count()):
                    stack.callback(module.set_rng_state, module.get_rng_state(index), index)
        yield
