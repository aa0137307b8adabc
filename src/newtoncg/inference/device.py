"""Choosing where a model runs."""

import torch

from newtoncg.errors import InputError


def pick_device(name: str | torch.device = "auto") -> torch.device:
    """Return the named device, once it is known to work. `auto` is CUDA if there is one."""
    if name == "auto":
        return torch.device("cuda" if torch.cuda.is_available() else "cpu")
    try:
        device = torch.device(name)
        torch.zeros(1, device=device).item()
    except (AssertionError, ImportError, RuntimeError) as error:
        raise InputError(
            f"--device {name} is not available here; use auto, cpu or a GPU such as cuda:0"
        ) from error
    return device
