"""What `inspect` and `evaluate` show of texts with numbers."""

from statistics import fmean, median
from typing import Any

from newtoncg.data.corpora.summary import summarise
from newtoncg.tasks.inspection import examples_report
from newtoncg.tasks.regress.reading import Scores
from newtoncg.tasks.report import Block, Report, Table, figure, shorten


def inspection_report(examples: Scores, name: str) -> Report:
    values = examples.labels
    spread = {"min": min(values), "median": median(values), "mean": fmean(values)}
    spread |= {"max": max(values), "distinct": len(set(values))}
    table = Table(["", *spread], [("value", *(f"{each:,.6g}" for each in spread.values()))])
    counted = f"values from {min(values):g} to {max(values):g}"
    summary = summarise(examples, values=spread)
    return examples_report(summary, name, examples.unit, counted, table, "{:.15g}".format)


def evaluation_report(result: dict[str, Any]) -> Report:
    blocks: list[Block] = [
        f"Pearson   {figure(result['pearson'])} (0 for answers that ignore the text)",
        f"Spearman  {figure(result['spearman'])}",
        "MAE       {mae:.4g} (baseline {baseline_mae:.4g}: always the training mean, "
        "{baseline_value:.4g})".format(**result),
        "RMSE      {rmse:.4g} (baseline {baseline_rmse:.4g})".format(**result),
        f"Rows      {result['rows']:,}",
    ]
    worst = [
        (row["line"], f"{row['value']:.6g}", f"{row['prediction']:.6g}", shorten(row["text"]))
        for row in result["mistakes"]
    ]
    if worst:
        blocks.append(Table(["Line", "Value", "Prediction", "Text"], worst, "Worst mistakes"))
    return Report(result, blocks)
