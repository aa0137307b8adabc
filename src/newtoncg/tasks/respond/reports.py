"""What `train` and `evaluate` show of conversations."""

from collections.abc import Iterable
from typing import Any

from newtoncg.data.corpora.conversations import Conversations
from newtoncg.tasks.report import Block, Report, Table

_FIGURES = {
    "loss": ("Loss on the answers", ".4f"),
    "exact_match": ("Exact match", ".1%"),
    "bleu": ("BLEU", ".2f"),
    "rouge_l": ("ROUGE-L", ".3f"),
}


def example_lines(examples: Iterable[dict[str, str]]) -> list[Block]:
    names = {"prompt": "Prompt", "response": "Answer", "reference": "Wanted"}
    shown = ([f"{name}: {each[key]}" for key, name in names.items()] for each in examples)
    return [line for lines in shown for line in ("", *lines)]


def evaluation_report(scores: dict[str, Any], rows: Conversations) -> Report:
    models = {"Tuned": scores} | ({"Untuned": scores["untuned"]} if "untuned" in scores else {})
    figures = [
        (name, *(format(each[key], form) for each in models.values()))
        for key, (name, form) in _FIGURES.items()
    ]
    counts = "{rows:,} rows, with {prompts:,} different prompts".format(**scores)
    return Report(scores | {"skipped": len(rows.skipped)}, [counts, Table(["", *models], figures)])
