"""Routes to a command and turns what goes wrong into an exit status."""

import io
import logging
import os
import re
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, redirect_stdout
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, NoReturn

from cyclopts import App, CycloptsError, Parameter, UnusedCliTokensError

from newtoncg.cli.output import print_prose
from newtoncg.cli.task_flags import with_options, with_settings, with_task
from newtoncg.errors import InputError

FAILED = 1
BAD_INPUT = 2

# Each is in the module of its name, and gets its flags from the registry by this function.
_COMMANDS: dict[str, Callable[[Any], Any]] = {
    "inspect": with_task,
    "train": with_settings,
    "evaluate": lambda command: with_options(command, lambda spec: spec.evaluate_options),
    "predict": lambda command: with_options(command, lambda spec: spec.predict_options),
    "index": lambda command: command,
    "search": lambda command: command,
    "compare": lambda command: with_settings(command, compared=True),
    "study": lambda command: command,
    "export": lambda command: command,
    "vectors": lambda command: command,
}
_ONE_FILE = (
    "Only train reads several files. A file of labels goes after --labels, one of translations "
    "after --target, and where to write after --out. A flag takes one value: repeat it for "
    "several, and put quotes around a value that has spaces."
)
_NO_MEMORY = (
    "out of memory. Close other programs, or use a smaller model or file. To train with less, "
    "lower --limit, --batch-size or --max-length."
)
_WRONG_PATH = (
    FileExistsError,
    FileNotFoundError,
    IsADirectoryError,
    NotADirectoryError,
    PermissionError,
)


def build_app(wanted: str = "") -> App:
    """Make the commands, with the flags of the tasks that are registered now.

    If `wanted` names one, the others are left out, and their modules are not loaded.
    """
    app = App(
        name="newtoncg",
        help="Train text models with Newton-CG, and use them.",
        default_parameter=Parameter(negative_iterable=(), show_default=_spelled),
    )
    for place, (name, add_flags) in enumerate(_COMMANDS.items()):
        if name == wanted or wanted not in _COMMANDS:
            command = add_flags(resolve_name(f"newtoncg.cli.{name}:{name}"))
            if isinstance(command, App):
                app.command(command)
            else:
                app.command(command, sort_key=place)
    return app


def _spelled(default: object) -> Any:
    """Spell a default for the help. None leaves it out."""
    if isinstance(default, tuple | list):
        return ", ".join(map(str, default)) or None
    return None if default is None or default is False else str(default)


def run(argv: Sequence[str] | None) -> None:
    """Run one command. Exits with 2 for bad input or usage and 1 for any other failure."""
    for stream in sys.stdout, sys.stderr:  # Windows would write files and pipes in a code page.
        if isinstance(stream, io.TextIOWrapper) and not stream.isatty():
            stream.reconfigure(encoding="utf-8", errors=stream.errors)
    try:
        with _reporting(leader=os.environ.get("RANK", "0") == "0"):
            tokens = sys.argv[1:] if argv is None else list(argv)
            app = build_app(*tokens[:1])
            command, arguments, _ = app.parse_args(tokens, print_error=False, exit_on_error=False)
            command(*arguments.args, **arguments.kwargs)
            sys.stdout.flush()
    except UnusedCliTokensError as error:
        surplus = " ".join(error.unused_tokens or ())
        _fail(error, f"too many arguments: {surplus}. {_ONE_FILE}", BAD_INPUT)
    except (CycloptsError, InputError, MemoryError, RuntimeError) as error:
        if _lacks_memory(error):
            _fail(error, _NO_MEMORY, FAILED)
        if isinstance(error, RuntimeError):
            raise
        _fail(error, str(error), BAD_INPUT)
    except ModuleNotFoundError as error:  # as in an installation that only serves ONNX
        remedy = "In a clone of newtoncg, run: pip install ."
        _fail(error, f"this needs {error.name}, which is not installed. {remedy}", FAILED)
    except KeyboardInterrupt as error:
        _fail(error, "interrupted", FAILED)
    except BrokenPipeError:  # The reader has had enough, as `head` does.
        _discard_output()
        sys.exit(FAILED)
    except OSError as error:
        place = f"{error.filename}: " if error.filename else ""
        status = BAD_INPUT if isinstance(error, _WRONG_PATH) else FAILED
        _fail(error, f"{place}{error.strerror or error}", status)


def _lacks_memory(error: BaseException | None) -> bool:
    """PyTorch says so only in words, and a failed load may have been blamed on the model."""
    said = re.search("out of memory|can't allocate memory|not enough memory", str(error))
    found = isinstance(error, MemoryError) or (isinstance(error, RuntimeError) and bool(said))
    return found or (error is not None and _lacks_memory(error.__cause__))


def _fail(error: BaseException, message: str, status: int) -> NoReturn:
    """Print the message and the error's notes, which say how to go on, then exit."""
    for line in "\n".join([f"error: {message}", *getattr(error, "__notes__", ())]).split("\n"):
        print_prose(line, sys.stderr)
    try:
        sys.stdout.flush()
    except OSError:
        _discard_output()
    sys.exit(status)


def _discard_output() -> None:
    """Keep Python's last flush from failing again on a standard output that takes no more."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


class _StderrHandler(logging.Handler):
    """Looks `sys.stderr` up at each message, because a live progress bar replaces it."""

    def emit(self, record: logging.LogRecord) -> None:
        prefix = "warning: " if record.levelno >= logging.WARNING else ""
        print_prose(prefix + record.getMessage(), sys.stderr)


@contextmanager
def _reporting(leader: bool) -> Iterator[None]:
    """Show the library's messages. Under `torchrun`, all ranks but the leader stay silent."""
    logger, handler = logging.getLogger("newtoncg"), _StderrHandler()
    with ExitStack() as stack:
        stack.callback(logger.setLevel, logger.level)
        stack.callback(logger.removeHandler, handler)
        logger.setLevel(logging.INFO if leader else logging.ERROR)
        logger.addHandler(handler)
        if not leader:
            nowhere = stack.enter_context(Path(os.devnull).open("w", encoding="utf-8"))
            stack.enter_context(redirect_stdout(nowhere))
        yield
