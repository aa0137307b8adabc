"""What differs between devices: generators, autocast, and what a device cannot compute."""

from contextlib import AbstractContextManager, nullcontext
from typing import Any

import torch
from torch import Tensor


class Generators:
    """The state of the CPU's generator and of a device's, as they are now."""

    def __init__(self, device: torch.device) -> None:
        self._device, self._own = device, None
        self._cpu = torch.get_rng_state()
        if device.type != "cpu":
            self._own = torch.get_device_module(device.type).get_rng_state(device)

    def restore(self) -> None:
        torch.set_rng_state(self._cpu)
        if self._own is not None:
            torch.get_device_module(self._device.type).set_rng_state(self._own, self._device)


def autocast_dtype(device: torch.device) -> torch.dtype | None:
    """What autocast now casts to on this kind of device, or None if it is off."""
    kind = device.type
    casts = torch.amp.is_autocast_available(kind) and torch.is_autocast_enabled(kind)
    return torch.get_autocast_dtype(kind) if casts else None


def casting(device: torch.device, dtype: torch.dtype | None) -> AbstractContextManager[Any]:
    """Autocast to `dtype`, or not at all. Casts are not cached, as the weights may change."""
    if dtype == autocast_dtype(device):
        return nullcontext()
    return torch.autocast(device.type, dtype, dtype is not None, cache_enabled=False)


def eigenvectors(matrices: Tensor) -> Tensor | None:
    """The eigenvectors of symmetric matrices, or None if they do not converge."""
    try:
        try:
            return torch.linalg.eigh(matrices).eigenvectors
        except NotImplementedError:  # as on Apple's MPS
            return torch.linalg.eigh(matrices.cpu()).eigenvectors.to(matrices.device)
    except torch.linalg.LinAlgError:
        return None


def add_rows_(tensor: Tensor, ids: Tensor, rows: Tensor, factor: float = 1.0) -> Tensor:
    """`index_add_`, in a fixed order. Each of the two kernels has one only on some devices."""
    if _adds_atomically(tensor.device):
        return tensor.index_put_((ids,), rows * factor, accumulate=True)
    return tensor.index_add_(0, ids, rows, alpha=factor)


def _adds_atomically(device: torch.device) -> bool:
    return device.type == "cuda"


def always_fuses_lstm(device: torch.device) -> bool:
    """Whether no switch turns off an LSTM kernel that has no second derivative."""
    return device.type == "mps"


def skips_on_device(device: torch.device) -> bool:
    """Whether the device's fused Adam can be told by a tensor to do nothing."""
    return device.type in ("cpu", "cuda")


def noise(size: int, seed: int, like: Tensor) -> Tensor:
    """Random signs that are the same on any device, and leave PyTorch's generator untouched."""
    generator = torch.Generator().manual_seed(seed)
    return (torch.randint(2, (size,), generator=generator, device="cpu") * 2 - 1).to(like)


class Mailbox:
    """Brings a few numbers to the host without waiting for the device."""

    def __init__(self) -> None:
        self._host: Tensor | None = None

    def exchange(self, values: Tensor) -> list[float]:
        """Send a vector. Return the latest that has arrived, which on a CPU is this one."""
        if self._host is None:
            self._host = values.cpu().pin_memory() if values.is_cuda else values.cpu().clone()
        return self._host.copy_(values, non_blocking=True).numpy().tolist()
