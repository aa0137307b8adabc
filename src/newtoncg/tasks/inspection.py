"""The tables that `inspect` shows for any task."""

import re
from collections.abc import Callable, Iterable
from typing import Any

from newtoncg.data.corpora.examples import Examples
from newtoncg.data.corpora.summary import summarise, summarise_pairs
from newtoncg.data.text.pairing import sides
from newtoncg.tasks.report import Block, Report, Table, shorten
from newtoncg.tasks.settings import USUAL

_SHOWN = 20  # rows of a long list; --json has them all


def examples_report(
    name: str,
    examples: Examples,
    counted: str,
    table: Table,
    spell: Callable[[Any], str] = str,
    **about_labels: Any,
) -> Report:
    """Show a summary of examples. `counted` and `table` tell people of their labels."""
    summary = summarise(examples, **about_labels)
    first = [(r["line"], spell(r["label"]), shorten(r["text"])) for r in summary["first_rows"]]
    most, unit = USUAL["max_length"], examples.unit
    summary["long_texts"] = long = count_long(zip(*sides(examples.texts), strict=True), most)
    blocks: list[Block] = [
        f"{name}: {summary['rows']:,} rows, {counted}, {summary['skipped']:,} skipped",
        f"Rows that repeat an earlier text: {summary['repeats']:,}",
        f"Texts whose copies are labelled differently: {summary['conflicts']:,}",
        f"Texts of over {most} words, which a network cuts unless it is pretrained: {long:,}",
        layout_table(summary["layout"]),
        Table([unit, "label", "text"], first),
        table,
        length_table({kind: summary[kind] for kind in ("characters", "words")}),
        skip_table(summary["skipped_rows"], unit),
    ]
    return Report(summary, blocks)


def pairs_report(
    name: str, pairs: Examples, sides: tuple[str, str], noun: str, *lines: str, **more: int
) -> Report:
    """Show examples whose labels are texts. `lines` are templates for the figures, and `more`."""
    summary = summarise_pairs(pairs, sides, **more)
    first = [(r["line"], *(shorten(r[side]) for side in sides)) for r in summary["first_rows"]]
    blocks: list[Block] = [
        f"{name}: {len(pairs):,} {noun}, {len(pairs.skipped):,} skipped",
        f"{noun.title()} that repeat an earlier {sides[0]}: {summary['repeats']:,}",
        *(line.format(**summary) for line in lines),
        layout_table(summary["layout"]),
        Table([pairs.unit, *sides], first),
        length_table({f"{side} {kind}": v for side in sides for kind, v in summary[side].items()}),
        skip_table(summary["skipped_rows"], pairs.unit),
    ]
    return Report(summary, blocks)


def share_table(labels: dict[str, int], rows: int) -> Table:
    counts = [(label, f"{count:,}", f"{count / rows:.1%}") for label, count in labels.items()]
    return Table(["label", "rows", "share"], ends(counts))


def layout_table(layout: dict[str, Any]) -> Table:
    rows = [(key.replace("_", " "), _in_words(value)) for key, value in layout.items()]
    return Table(["read as", ""], [(key, shorten(value, 150)) for key, value in rows if value])


def length_table(spreads: dict[str, dict[str, int]]) -> Table:
    rows = [(kind, *spread.values()) for kind, spread in spreads.items()]
    return Table(["length", "shortest", "median", "95% within", "longest"], rows)


def skip_table(skipped: list[dict[str, Any]], unit: str) -> Table:
    return Table([unit, "skipped because of"], ends([(r["line"], r["reason"]) for r in skipped]))


def count_long(rows: Iterable[Iterable[str]], most: int) -> int:
    """Count the rows with a text of more words and marks than this, and so of more tokens."""
    long = re.compile(rf"(?:\s*+(?:[^\W\u2e80-\u9fff]++|\S)){{{most + 1}}}+")
    return sum(any(len(text) > most and long.match(text) for text in row) for row in rows)


def _in_words(value: object) -> str:
    match value:
        case bool():
            return "yes" if value else "no"
        case list():
            return ", ".join(value)
        case dict():
            return ", ".join(f"{old!r} as {new!r}" for old, new in value.items())
    return "tab" if value == "\t" else str(value or "")


def ends(rows: list[Any]) -> list[Any]:
    """Leave out the middle of a long list: the rarest labels tell as much as the commonest."""
    if len(rows) <= _SHOWN + 1:
        return rows
    gap = (f"({len(rows) - _SHOWN:,} more)", *[""] * (len(rows[0]) - 1))
    return [*rows[: _SHOWN // 2], gap, *rows[-_SHOWN // 2 :]]
