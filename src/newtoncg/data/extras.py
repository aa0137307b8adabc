"""The message for an optional package that is not installed."""

from newtoncg.errors import InputError


def missing_extra(extra: str, purpose: str) -> InputError:
    """Return the error that gives the command to install `extra`."""
    return InputError(
        f'{purpose} needs the "{extra}" extra. In a clone of newtoncg, run: '
        f'pip install ".[{extra}]"'
    )
