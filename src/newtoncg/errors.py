"""The error that blames the input rather than the program, and naming the file in others."""

from collections.abc import Iterator
from contextlib import contextmanager


class InputError(ValueError):
    """Bad input or usage. The message gives the place, the cause and the remedy.

    The command line prints it without a traceback and exits with status 2.
    """


def missing_extra(extra: str, purpose: str) -> InputError:
    install = f'In a clone of newtoncg, run: pip install ".[{extra}]"'
    return InputError(f'{purpose} needs the "{extra}" extra. {install}')


@contextmanager
def naming(place: object) -> Iterator[None]:
    """Say where a failed write went, since the system names no file when a disk is full."""
    try:
        yield
    except OSError as error:
        if error.strerror and not error.filename:
            error.filename = str(place)
        raise
