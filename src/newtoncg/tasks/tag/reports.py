"""What `inspect` and `evaluate` show of tagged sentences."""

from collections import Counter
from statistics import median_low
from typing import Any

from newtoncg.data.tagged.sentences import Tagged
from newtoncg.data.tagged.words import cut
from newtoncg.tasks.inspection import ends, layout_table, length_table, skip_tables
from newtoncg.tasks.report import Block, Report, Table, shorten


def inspection_report(tagged: Tagged, name: str) -> Report:
    sentences = tagged.sentences
    labels = Counter(span.label for sentence in sentences for span in sentence.spans)
    lengths = sorted(len(each.tokens or cut(each.text)) for each in sentences)
    first = [
        {
            "line": line,
            "text": text,
            "entities": [{"text": text[a:b], "label": c} for a, b, c in spans],
        }
        for text, spans, _, line in sentences[:5]
    ]
    summary: dict[str, Any] = {
        "rows": len(sentences),
        "skipped": len(tagged.skipped),
        "labels": dict(labels.most_common()),
        "repeats": len(sentences) - len({each.text for each in sentences}),
        "tokens": {
            "min": lengths[0],
            "median": median_low(lengths),
            "p95": lengths[len(lengths) * 95 // 100],
            "max": lengths[-1],
        },
        "layout": tagged.layout | {"tags": tagged.scheme},
        "skipped_rows": [row._asdict() for row in tagged.skipped],
        "first_rows": first,
    }
    shown = [
        (r["line"], shorten(r["text"], 50), _listed(r["entities"])) for r in summary["first_rows"]
    ]
    counts = [(label, f"{n:,}", f"{n / labels.total():.1%}") for label, n in labels.most_common()]
    blocks: list[Block] = [
        f"{name}: {len(sentences):,} sentences, {labels.total():,} entities of "
        f"{len(labels):,} type{'s' * (len(labels) != 1)}, {len(tagged.skipped):,} skipped",
        f"Sentences that repeat an earlier one: {summary['repeats']:,}",
        layout_table(summary["layout"]),
        Table([tagged.unit, "text", "entities"], shown),
        Table(["type", "entities", "share"], ends(counts)),
        length_table({"tokens": summary["tokens"]}),
        *skip_tables(summary["skipped_rows"], tagged.unit),
    ]
    return Report(summary, blocks)


def evaluation_report(result: dict[str, Any]) -> Report:
    lines = [
        "Entity F1  {f1:.3f} (looking up the training entities gives {baseline_f1:.3f})",
        "Precision  {precision:.3f}",
        "Recall     {recall:.3f}",
        "Accuracy   {accuracy:.1%} of {tokens:,} tokens",
        "Sentences  {rows:,}, with {entities:,} entities",
    ]
    types = [
        (
            f"{label} (never seen in training)" if label in result["unseen_labels"] else label,
            f"{figures['entities']:,}",
            *(f"{figures[name]:.3f}" for name in ("precision", "recall", "f1")),
        )
        for label, figures in result["labels"].items()
    ]
    mistakes = [
        (row["line"], _listed(row["missed"]), _listed(row["wrongly_found"]))
        for row in result["mistakes"]
    ]
    tables = [
        Table(["Type", "Entities", "Precision", "Recall", "F1"], types),
        Table(["Line", "Missed", "Wrongly found"], mistakes, "Sentences with the most mistakes"),
    ]
    shown = [table for table in tables if table.rows]
    return Report(result, [*(line.format(**result) for line in lines), *shown])


def _listed(entities: list[dict[str, str]]) -> str:
    return shorten(", ".join("{text} ({label})".format(**entity) for entity in entities), 50)
