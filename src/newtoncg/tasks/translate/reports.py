"""What `inspect` and `evaluate` show of sentence pairs."""

from dataclasses import asdict
from typing import TYPE_CHECKING

from newtoncg.data.corpora.pairs import Pairs
from newtoncg.data.corpora.summary import summarise_pairs
from newtoncg.tasks.inspection import layout_table, length_table, skip_tables
from newtoncg.tasks.report import Block, Report, Table, shorten

if TYPE_CHECKING:
    from newtoncg.tasks.translate.bleu import Band, Scores


def inspection_report(pairs: Pairs, name: str) -> Report:
    summary, sides = summarise_pairs(pairs), ("source", "target")
    first = [(r["line"], shorten(r["source"]), shorten(r["target"])) for r in summary["first_rows"]]
    blocks: list[Block] = [
        f"{name}: {summary['rows']:,} pairs, {summary['skipped']:,} skipped",
        f"Pairs that repeat an earlier source: {summary['repeats']:,}",
        layout_table(summary["layout"]),
        Table([pairs.unit, *sides], first),
        length_table({f"{side} {kind}": v for side in sides for kind, v in summary[side].items()}),
        *skip_tables(summary["skipped_rows"], pairs.unit),
    ]
    return Report(summary, blocks)


def evaluation_report(scores: "Scores", pairs: Pairs) -> Report:
    bands = [(_lengths(band), f"{band.rows:,}", f"{band.bleu:.2f}") for band in scores.by_length]
    blocks: list[Block] = [
        f"Rows  {scores.rows:,}",
        f"Beam  {scores.beam}",
        f"BLEU  {scores.bleu:.2f} ({scores.bleu_signature})",
        f"chrF  {scores.chrf:.2f} ({scores.chrf_signature})",
        f"Loss  {scores.loss:.4f}",
        Table(["Source words", "Rows", "BLEU"], bands, "BLEU by length"),
    ]
    return Report({**asdict(scores), "skipped": len(pairs.skipped)}, blocks)


def _lengths(band: "Band") -> str:
    single = band.shortest == band.longest
    return str(band.shortest) if single else f"{band.shortest} to {band.longest}"
