"""Checks that no label or row has ended up inside a text, where a model would learn from it."""

import re

from newtoncg.data.corpora.examples import Examples
from newtoncg.data.options import ReadOptions
from newtoncg.data.schema.labels import several_labels
from newtoncg.data.tables.rows import Table
from newtoncg.errors import InputError


def refuse_leaks(examples: Examples, options: ReadOptions) -> None:
    """Refuse texts that took in a second label or whole rows, unless a flag says they did not."""
    if examples.layout["format"] == "label-text" and not options.literal_labels:
        _refuse_second_labels(examples)
    if examples.layout.get("quote", "none") != "none" and not options.quote:
        _refuse_swallowed_rows(examples, str(examples.layout["delimiter"]))


def _refuse_second_labels(examples: Examples) -> None:
    """A text may start with a class's name by chance, but not often, and not with `a_code`."""
    classes = set(examples.labels)
    words = (text.split(maxsplit=1)[0] for text in examples.texts)
    rows = zip(examples.lines, examples.labels, words, strict=True)
    doubles = [(line, a, b) for line, a, b in rows if b in classes and b != a]
    coded = [row for row in doubles if re.search(r"\w[_:]\w", row[2])]
    if coded or len(doubles) > max(1, len(examples) / 10):
        line, *labels = (coded or doubles)[0]
        raise several_labels(examples.place(line), labels, guessed=True)


def _refuse_swallowed_rows(examples: Examples, delimiter: str) -> None:
    classes = set(examples.labels)
    for line, text in zip(examples.lines, examples.texts, strict=True):
        if "\n" in text and _holds_rows(text.split("\n"), delimiter, classes):
            raise _open_quote(examples.place(line))


def refuse_swallowed_pairs(table: Table, line: int, texts: list[str]) -> None:
    """A text of several lines may be real, but not with a delimiter that prose would not have."""
    if delimiter := table.layout.get("delimiter"):
        tight = re.escape(str(delimiter)) + r"[^\s\d]"
        if any("\n" in text and re.search(tight, text) for text in texts):
            raise _open_quote(table.place(line))


def _open_quote(place: str) -> InputError:
    """Return the error for a quoted field that holds the rows after its own."""
    return InputError(
        f"{place}: a quote opens here and takes in the rows below. Close it, or pass --quote none "
        "if quotes are ordinary text, or --quote '\"' if not."
    )


def _holds_rows(lines: list[str], delimiter: str, classes: set[str]) -> bool:
    """Whether every line break in a text has a delimiter and a label on the same side."""
    before = [line.rpartition(delimiter)[2] if delimiter in line else "" for line in lines[:-1]]
    after = [line.partition(delimiter)[0] if delimiter in line else "" for line in lines[1:]]
    return classes.issuperset(before) or classes.issuperset(after)
