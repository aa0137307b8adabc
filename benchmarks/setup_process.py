"""Conditions that every optimizer in a benchmark shares."""

import ctypes
import platform

import torch

_M_TRIM_THRESHOLD, _M_MMAP_MAX = -1, -4


def prepare(threads: int) -> str:
    """Set the process up, and describe it.

    glibc hands freed memory back to the system and faults it in again. That costs some
    optimizers more than others, so it is turned off.
    """
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(_M_TRIM_THRESHOLD, 2**31 - 1)
        libc.mallopt(_M_MMAP_MAX, 0)
    torch.set_flush_denormal(True)
    torch.set_num_threads(threads)
    return f"PyTorch {torch.__version__}, {platform.machine()}, {threads} thread(s)"
