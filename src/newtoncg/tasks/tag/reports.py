"""What `inspect` and `evaluate` show of tagged sentences."""

from collections import Counter
from typing import Any

from newtoncg.data.corpora.summary import spread
from newtoncg.data.tagged.sentences import Tagged
from newtoncg.data.tagged.words import cut
from newtoncg.tasks.inspection import ends, layout_table, length_table, skip_table
from newtoncg.tasks.metrics import label_table
from newtoncg.tasks.report import Block, Report, Table, lines_of, shorten


def inspection_report(tagged: Tagged, name: str) -> Report:
    sentences = tagged.sentences
    labels = Counter(span.label for sentence in sentences for span in sentence.spans)
    first: list[dict[str, Any]] = [
        {"line": each.line, "text": each.text, "entities": each.quoted(each.spans)}
        for each in sentences[:5]
    ]
    summary: dict[str, Any] = {
        "rows": len(sentences),
        "skipped": len(tagged.skipped),
        "labels": dict(labels.most_common()),
        "repeats": len(sentences) - len({each.text for each in sentences}),
        "tokens": spread(len(each.tokens or cut(each.text)) for each in sentences),
        "layout": tagged.layout | {"tags": tagged.scheme},
        "skipped_rows": [row._asdict() for row in tagged.skipped],
        "first_rows": first,
    }
    shown = [(r["line"], shorten(r["text"], 50), _listed(r["entities"])) for r in first]
    counts = [(label, f"{n:,}", f"{n / labels.total():.1%}") for label, n in labels.most_common()]
    blocks: list[Block] = [
        f"{name}: {len(sentences):,} sentences, {labels.total():,} entities of "
        f"{len(labels):,} type{'s' * (len(labels) != 1)}, {len(tagged.skipped):,} skipped",
        f"Sentences that repeat an earlier one: {summary['repeats']:,}",
        layout_table(summary["layout"]),
        Table([tagged.unit, "text", "entities"], shown),
        Table(["type", "entities", "share"], ends(counts)),
        length_table({"tokens": summary["tokens"]}),
        skip_table(summary["skipped_rows"], tagged.unit),
    ]
    return Report(summary, blocks)


def evaluation_report(result: dict[str, Any]) -> Report:
    lines = lines_of(
        result,
        "Entity F1  {f1:.3f} (looking up the training entities gives {baseline_f1:.3f})",
        "Precision  {precision:.3f}",
        "Recall     {recall:.3f}",
        "Accuracy   {accuracy:.1%} of {tokens:,} tokens",
        "Sentences  {rows:,}, with {entities:,} entities",
    )
    mistakes = [
        (row["line"], _listed(row["missed"]), _listed(row["wrongly_found"]))
        for row in result["mistakes"]
    ]
    types = label_table(["Type", "Entities"], result["labels"], result["unseen_labels"])
    worst = Table(["Line", "Missed", "Wrongly found"], mistakes, "Sentences with the most mistakes")
    return Report(result, [*lines, types, worst])


def _listed(entities: list[dict[str, str]]) -> str:
    return shorten(", ".join("{text} ({label})".format(**entity) for entity in entities), 50)
