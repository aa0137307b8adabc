"""What `inspect`, `train` and `evaluate` show of conversations."""

from collections.abc import Iterable
from typing import Any

from newtoncg.data.corpora.conversations import SYSTEM, Conversations
from newtoncg.data.corpora.summary import summarise_pairs
from newtoncg.tasks.inspection import layout_table, length_table, skip_table
from newtoncg.tasks.report import Block, Report, Table, shorten

_SIDES = "prompt", "answer"
_FIGURES = {
    "loss": ("Loss on the answers", ".4f"),
    "exact_match": ("Exact match", ".1%"),
    "bleu": ("BLEU", ".2f"),
    "rouge_l": ("ROUGE-L", ".3f"),
}


def inspection_report(rows: Conversations, name: str) -> Report:
    summary: dict[str, Any] = summarise_pairs(rows, _SIDES) | {
        "answers": sum(turn.learnt for chat in rows.chats for turn in chat),
        "system_prompts": sum(chat[0].role == SYSTEM for chat in rows.chats),
    }
    first = [(r["line"], *(shorten(r[side]) for side in _SIDES)) for r in summary["first_rows"]]
    blocks: list[Block] = [
        f"{name}: {len(rows):,} conversations, {summary['skipped']:,} skipped",
        f"Answers to learn: {summary['answers']:,}",
        f"Conversations with a system prompt: {summary['system_prompts']:,}",
        f"Conversations that repeat an earlier last prompt: {summary['repeats']:,}",
        layout_table(summary["layout"]),
        Table([rows.unit, "last prompt", "answer"], first),
        length_table({f"{s} {kind}": v for s in _SIDES for kind, v in summary[s].items()}),
        skip_table(summary["skipped_rows"], rows.unit),
    ]
    return Report(summary, blocks)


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
