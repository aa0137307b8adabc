"""Limits on input, far above real use, that keep a broken or hostile file from filling memory."""

from newtoncg.errors import InputError

MAX_FIELD = 10_000_000  # characters
MAX_CLASSES = 10_000
MAX_LABEL_CELLS = 200_000_000  # rows times labels, where a text may have several
MAX_MAGNITUDE = 1e100  # of a number to learn
MAX_COLUMNS = 20_000
MAX_DEPTH = 100  # levels of JSON
MAX_UNPACKED = 4_000_000_000  # bytes
MAX_EXPANSION = 100  # Real text packs to between a third and a tenth.
ALWAYS_UNPACKED = 100_000_000  # bytes; up to here, any expansion is allowed


def field_too_long(place: str) -> InputError:
    """Return the error for a field or line past the limit."""
    return InputError(
        f"{place}: a field is longer than the limit of {MAX_FIELD:,} characters. "
        "Shorten it, or look for a missing line end or closing quote."
    )


def check_columns(name: str, count: int) -> None:
    """Refuse a table that is too wide."""
    if count > MAX_COLUMNS:
        raise InputError(f"{name} has {count:,} columns; the limit is {MAX_COLUMNS:,}.")


def check_classes(name: str, count: int) -> None:
    """Refuse too many different labels."""
    if count > MAX_CLASSES:
        raise InputError(
            f"{name} has {count:,} different labels; the limit is {MAX_CLASSES:,} classes. "
            "If the wrong column was taken, choose another with --label-column."
        )


def check_unpacked(name: str, unpacked: int, packed: int) -> None:
    """Refuse a compressed file whose content has grown past the limit for its size."""
    limit = min(MAX_UNPACKED, max(ALWAYS_UNPACKED, MAX_EXPANSION * packed))
    if unpacked > limit:
        raise InputError(
            f"{name} decompresses to more than {limit // 10**6:,} MB, the limit for a file of "
            "its size. If that is expected, save it as an uncompressed CSV file."
        )
