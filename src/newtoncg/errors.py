"""The error that blames the input rather than the program."""


class InputError(ValueError):
    """Bad input or usage. The message gives the place, the cause and the remedy.

    The command line prints it without a traceback and exits with status 2.
    """
