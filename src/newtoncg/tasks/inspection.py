"""The tables that `inspect` shows for any task."""

from collections.abc import Callable
from typing import Any

from newtoncg.tasks.report import Block, Report, Table, shorten

_SHOWN = 20  # rows of a long list; --json has them all


def examples_report(
    summary: dict[str, Any],
    name: str,
    unit: str,
    counted: str,
    labels: Table,
    spell: Callable[[Any], str] = str,
) -> Report:
    """Show a summary of examples. `counted` and `labels` tell of their labels."""
    first = [(r["line"], spell(r["label"]), shorten(r["text"])) for r in summary["first_rows"]]
    blocks: list[Block] = [
        f"{name}: {summary['rows']:,} rows, {counted}, {summary['skipped']:,} skipped",
        f"Rows that repeat an earlier text: {summary['repeats']:,}",
        f"Texts whose copies are labelled differently: {summary['conflicts']:,}",
        layout_table(summary["layout"]),
        Table([unit, "label", "text"], first),
        labels,
        length_table({kind: summary[kind] for kind in ("characters", "words")}),
        *skip_tables(summary["skipped_rows"], unit),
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


def skip_tables(skipped: list[dict[str, Any]], unit: str) -> list[Table]:
    """Return a table of the skipped rows, or none if there are none."""
    rows = [(row["line"], row["reason"]) for row in skipped]
    return [Table([unit, "skipped because of"], ends(rows))] if rows else []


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
