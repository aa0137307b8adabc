"""Showing how far training is: a bar on a terminal, and a plain line now and then elsewhere."""

import logging
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from datetime import timedelta

from rich.console import Console
from rich.progress import BarColumn, Progress

logger = logging.getLogger(__name__)

_LINE_INTERVAL = 30.0  # Seconds.


@contextmanager
def progress(steps: int) -> Iterator[Callable[[int, int, float], None]]:
    """Yield a function to call after each step with the steps done, the epoch and its loss."""
    started = time.monotonic()
    taken = 0  # By this process: a resumed run did the others earlier.

    def show(done: int, epoch: int, loss: float) -> None:
        nonlocal taken
        taken += 1
        left = timedelta(seconds=round((time.monotonic() - started) / taken * (steps - done)))
        update(f"{done / steps:.0%}, epoch {epoch}, loss {loss:.4f}, {left} left", done)

    with activity("", steps) as update:
        yield show


@contextmanager
def activity(first_status: str, total: int | None = None) -> Iterator[Callable[..., None]]:
    """Yield a function to call with each new status. Without a `total`, the bar pulses."""
    console = Console(stderr=True)
    live = console.is_interactive and logger.isEnabledFor(logging.INFO)
    bar = Progress(BarColumn(), "{task.description}", console=console, transient=True)
    task = bar.add_task(first_status, total=total)
    last_line = time.monotonic()

    def show(status: str, done: int | None = None) -> None:
        nonlocal last_line
        bar.update(task, completed=done, description=status)
        if not live and (now := time.monotonic()) - last_line > _LINE_INTERVAL:
            logger.info("%s", status)
            last_line = now

    with bar if live else nullcontext():
        yield show
