"""What `inspect` and `evaluate` show of texts with several labels."""

from collections import Counter
from itertools import chain
from typing import Any

from newtoncg.data.corpora.summary import summarise
from newtoncg.tasks.inspection import ends, examples_report, share_table
from newtoncg.tasks.metrics import label_table
from newtoncg.tasks.multilabel.reading import LabelSets
from newtoncg.tasks.report import Report, Table, lines_of, shorten


def inspection_report(examples: LabelSets, name: str) -> Report:
    labels = dict(Counter(chain.from_iterable(examples.labels)).most_common())
    sizes = Counter(map(len, examples.labels))
    none, several = sizes[0], len(examples) - sizes[0] - sizes[1]
    sums = {"rows_with_none": none, "rows_with_several": several}
    sums["unknown_marks"] = sum(len(row.unknown) for row in examples.labels)
    summary = summarise(examples, labels=labels, **sums)
    counted = f"{len(labels):,} labels ({several:,} rows with several, {none:,} with none)"
    table = share_table(labels, len(examples))
    return examples_report(summary, name, examples, counted, table, _joined)


def evaluation_report(result: dict[str, Any]) -> Report:
    lines = lines_of(
        result,
        "Micro F1        {micro_f1:.3f} (baseline {baseline_micro_f1:.3f}: always the commonest "
        "labels)",
        "Macro F1        {macro_f1:.3f}",
        "Precision at 1  {precision_at_1:.3f} (baseline {baseline_precision_at_1:.3f})",
        "Precision       {precision:.3f}",
        "Recall          {recall:.3f}",
        "Exactly right   {exact_match:.1%}",
        "Rows            {rows:,}",
    )
    classes = dict(sorted(result["classes"].items(), key=lambda item: -item[1]["rows"]))
    header, rows, _ = label_table(["Label", "Rows"], classes, ())
    worst = [
        (row["line"], _joined(row["labels"]), _joined(row["prediction"]), shorten(row["text"]))
        for row in result["mistakes"]
    ]
    mistakes = Table(["Line", "Labels", "Prediction", "Text"], worst, "Worst mistakes")
    return Report(result, [*lines, Table(header, ends(list(rows))), mistakes])


def _joined(labels: list[str]) -> str:
    return shorten(", ".join(labels), 40) or "(none)"
