"""The entry point. It imports next to nothing, so that Ctrl-C is caught from the start."""

import sys
from collections.abc import Sequence


def main(argv: Sequence[str] | None = None) -> None:
    """Load the commands and run one."""
    try:
        from newtoncg.cli.app import run
    except KeyboardInterrupt:
        sys.exit("error: interrupted")
    run(argv)
