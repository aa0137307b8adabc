"""Columns in which an annotator accepts or rejects a row, such as `answer` or `was_cancelled`."""

import re
import unicodedata

_NAME = re.compile(
    r"(.*[._ ])?(answer|status)|(.*\.)?(was_cancell?ed|((is|was)_)?(rejected|discarded|skipped))",
    re.IGNORECASE,
)
_REJECTED = re.compile("reject(ed)?|ignored?|discard(ed)?|skip(ped)?")
_ACCEPTED = re.compile("accept(ed)?|approved?|submitted|completed|validated|pending")


def may_hold_verdicts(name: str) -> bool:
    """Whether a column is called as columns of verdicts are."""
    return _NAME.fullmatch(name) is not None


def are_verdicts(name: str, cells: list[str]) -> bool:
    """Whether such a column mostly holds verdicts. A ticket's status, such as `open`, is none."""
    words = [word for cell in cells for word in _words(cell)]
    verdicts = [word for word in words if _REJECTED.fullmatch(word) or _ACCEPTED.fullmatch(word)]
    return _is_flag(name) or len(verdicts) > 0.75 * len(words)


def rejects(name: str, cell: str) -> bool:
    """Whether a cell, which may list several annotators' verdicts, rejects its row."""
    words = _words(cell)
    if _is_flag(name):
        return not {"true", "yes", "1"}.isdisjoint(words)
    return any(map(_REJECTED.fullmatch, words))


def _words(cell: str) -> list[str]:
    return re.findall(r"\w+", unicodedata.normalize("NFKC", cell).lower())


def _is_flag(name: str) -> bool:
    return name.lower().endswith("ed")
