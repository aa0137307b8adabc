"""Ending a run early: by Ctrl-C, once a step is saved, or at a limit on the wall clock."""

import math
import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_END = ContextVar("end", default=math.inf)


@contextmanager
def interrupt_deferred() -> Iterator[threading.Event]:
    """The first Ctrl-C sets the event and raises when the block ends. A second raises at once."""
    pressed = threading.Event()
    in_main_thread = threading.current_thread() is threading.main_thread()
    if not in_main_thread or signal.getsignal(signal.SIGINT) is not signal.default_int_handler:
        yield pressed  # The signal is not ours to handle.
        return

    def defer(*_: object) -> None:
        pressed.set()
        signal.signal(signal.SIGINT, signal.default_int_handler)

    signal.signal(signal.SIGINT, defer)
    try:
        yield pressed
    finally:
        signal.signal(signal.SIGINT, signal.default_int_handler)
    if pressed.is_set():
        raise KeyboardInterrupt


class OutOfTime(BaseException):
    """It is no `Exception`, so that a library's handlers let it pass."""


def seconds_left() -> float:
    return _END.get() - time.monotonic()


@contextmanager
def time_limit(seconds: float) -> Iterator[None]:
    """Set `seconds_left` for the block, unless an outer one ends sooner."""
    token = _END.set(min(_END.get(), time.monotonic() + seconds))
    try:
        yield
    finally:
        _END.reset(token)


@contextmanager
def stopped_after(seconds: float) -> Iterator[None]:
    """Raise `OutOfTime` by an alarm, even in a stalled download. Only Unix's main thread can."""

    def stop(*_: object) -> None:
        raise OutOfTime("stopped at the time limit")

    if not hasattr(signal, "alarm") or threading.current_thread() is not threading.main_thread():
        yield
        return
    before = signal.signal(signal.SIGALRM, stop)
    try:
        signal.setitimer(signal.ITIMER_REAL, min(max(seconds, 1e-3), 1e8))
        yield
    finally:
        signal.alarm(0)
        signal.signal(signal.SIGALRM, before)
