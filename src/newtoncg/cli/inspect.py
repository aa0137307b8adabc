"""`newtoncg inspect`: how a file is read, before any training."""

from collections import Counter

from newtoncg.cli.read_flags import ReadFlags
from newtoncg.data.options import NO_OPTIONS
from newtoncg.data.read import read_examples


def inspect(data: str, /, *, options: ReadFlags = NO_OPTIONS) -> None:
    """Show how a file is read, before any training."""
    print(Counter(read_examples(data, options).labels))
