"""What `inspect` and `evaluate` show of sentence pairs."""

from typing import Any

from newtoncg.data.corpora.pairs import Pairs
from newtoncg.data.corpora.summary import summarise_pairs
from newtoncg.tasks.inspection import count_long, layout_table, length_table, skip_table
from newtoncg.tasks.report import Block, Report, Table, lines_of, shorten


def inspection_report(pairs: Pairs, name: str, most: int) -> Report:
    """`most` is the default of `--max-length`."""
    summary, sides = summarise_pairs(pairs), ("source", "target")
    first = [(r["line"], shorten(r["source"]), shorten(r["target"])) for r in summary["first_rows"]]
    summary["long_texts"] = long = count_long(zip(pairs.sources, pairs.targets, strict=True), most)
    blocks: list[Block] = [
        f"{name}: {summary['rows']:,} pairs, {summary['skipped']:,} skipped",
        f"Pairs that repeat an earlier source: {summary['repeats']:,}",
        f"Pairs with a side of over {most} words, which train skips by default: {long:,}",
        layout_table(summary["layout"]),
        Table([pairs.unit, *sides], first),
        length_table({f"{side} {kind}": v for side in sides for kind, v in summary[side].items()}),
        skip_table(summary["skipped_rows"], pairs.unit),
    ]
    return Report(summary, blocks)


def evaluation_report(scores: dict[str, Any], pairs: Pairs) -> Report:
    lines = lines_of(
        scores,
        "Rows  {rows:,}",
        "Beam  {beam}",
        "BLEU  {bleu:.2f} ({bleu_signature})",
        "chrF  {chrf:.2f} ({chrf_signature})",
        "Loss  {loss:.4f}",
    )
    bands = [
        (low if low == high else f"{low} to {high}", f"{rows:,}", f"{bleu:.2f}")
        for low, high, rows, bleu in map(dict.values, scores["by_length"])
    ]
    table = Table(["Source words", "Rows", "BLEU"], bands, "BLEU by length")
    return Report(scores | {"skipped": len(pairs.skipped)}, [*lines, table])
