"""`newtoncg inspect`: how a file is read, before any training."""

from typing import Any

from newtoncg.cli.output import JsonFlag, print_json, print_table, printable, shorten
from newtoncg.cli.read_flags import ReadFlags
from newtoncg.cli.task_flags import TargetFlag
from newtoncg.data.corpora.read_examples import read_examples
from newtoncg.data.corpora.read_pairs import read_pairs
from newtoncg.data.corpora.summary import summarise, summarise_pairs
from newtoncg.data.options import NO_OPTIONS
from newtoncg.training.settings import TaskName

_SHOWN = 20  # rows of a long list; --json has them all


def inspect(
    data: str,
    /,
    *,
    task: TaskName = "classify",
    target: TargetFlag = None,
    options: ReadFlags = NO_OPTIONS,
    json: JsonFlag = False,
) -> None:
    """Show how a file is read, before any training.

    Parameters
    ----------
    data
        A file of labelled text, a folder with one folder for each class, or `imdb`.
    task
        With translate, or with --target, the data are sentence pairs.
    """
    if task == "translate" or target:
        pairs = read_pairs(data, options, target)
        summary, unit, show = summarise_pairs(pairs), pairs.unit, _print_pairs
    else:
        examples = read_examples(data, options)
        summary, unit, show = summarise(examples), examples.unit, _print_examples
    if json:
        print_json(summary)
        return
    show(data, summary, unit)
    if skipped := [(row["line"], row["reason"]) for row in summary["skipped_rows"]]:
        print_table([unit, "skipped because of"], _ends(skipped))


def _print_examples(name: str, summary: dict[str, Any], unit: str) -> None:
    rows, labels = summary["rows"], summary["labels"]
    print(
        printable(f"{name}: {rows:,} rows, {len(labels):,} labels, {summary['skipped']:,} skipped")
    )
    print(f"Rows that repeat an earlier text: {summary['repeats']:,}")
    print(f"Texts with more than one label: {summary['conflicts']:,}")
    _print_layout(summary["layout"])
    first = [(r["line"], r["label"], shorten(r["text"])) for r in summary["first_rows"]]
    print_table([unit, "label", "text"], first)
    counts = [(label, f"{count:,}", f"{count / rows:.1%}") for label, count in labels.items()]
    print_table(["label", "rows", "share"], _ends(counts))
    _print_lengths({kind: summary[kind] for kind in ("characters", "words")})


def _print_pairs(name: str, summary: dict[str, Any], unit: str) -> None:
    print(printable(f"{name}: {summary['rows']:,} pairs, {summary['skipped']:,} skipped"))
    print(f"Pairs that repeat an earlier source: {summary['repeats']:,}")
    _print_layout(summary["layout"])
    first = [(r["line"], shorten(r["source"]), shorten(r["target"])) for r in summary["first_rows"]]
    print_table([unit, "source", "target"], first)
    sides = "source", "target"
    _print_lengths({f"{side} {kind}": v for side in sides for kind, v in summary[side].items()})


def _print_layout(layout: dict[str, Any]) -> None:
    rows = [(key.replace("_", " "), _in_words(value)) for key, value in layout.items()]
    print_table(["read as", ""], [(key, shorten(value, 150)) for key, value in rows if value])


def _print_lengths(spreads: dict[str, dict[str, int]]) -> None:
    rows = [(kind, *spread.values()) for kind, spread in spreads.items()]
    print_table(["length", "shortest", "median", "95% within", "longest"], rows)


def _in_words(value: object) -> str:
    match value:
        case bool():
            return "yes" if value else "no"
        case list():
            return ", ".join(value)
        case dict():
            return ", ".join(f"{old!r} as {new!r}" for old, new in value.items())
    return "tab" if value == "\t" else str(value or "")


def _ends(rows: list[Any]) -> list[Any]:
    """Leave out the middle of a long list: the rarest labels tell as much as the commonest."""
    if len(rows) <= _SHOWN + 1:
        return rows
    gap = (f"({len(rows) - _SHOWN:,} more)", *[""] * (len(rows[0]) - 1))
    return [*rows[: _SHOWN // 2], gap, *rows[-_SHOWN // 2 :]]
