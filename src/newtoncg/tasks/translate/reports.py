"""What `evaluate` shows of sentence pairs."""

from typing import Any

from newtoncg.data.corpora.pairs import Pairs
from newtoncg.tasks.report import Report, Table, lines_of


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
