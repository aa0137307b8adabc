"""What `predict` says of each text, whichever the model's task."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from newtoncg.cli.output import printable
from newtoncg.inference.answers import Answer, Answerer
from newtoncg.inference.translator import Translator


class Reply(NamedTuple):
    """One answer in its three forms: for JSON, for a table and for a terminal."""

    record: dict[str, Any]
    cells: list[object]
    line: str


@dataclass(frozen=True)
class Translations:
    translator: Translator
    beam: int

    def columns(self) -> list[str]:
        return ["translation"]

    def __call__(self, texts: Sequence[str]) -> list[Reply]:
        translations = self.translator.predict(texts, beam=self.beam)
        return [Reply({"translation": text}, [text], printable(text)) for text in translations]


@dataclass(frozen=True)
class Labels:
    answerer: Answerer
    explain: bool

    def columns(self) -> list[str]:
        suffixes = ["", *(f"_{rank}" for rank in range(2, self.answerer.top_k + 1))]
        columns = [name + suffix for suffix in suffixes for name in ("prediction", "probability")]
        return [*columns, "ngrams"] if self.explain else columns

    def __call__(self, texts: Sequence[str]) -> list[Reply]:
        return [Reply(_as_object(a), _as_cells(a), _as_line(a)) for a in self.answerer(texts)]


def _as_object(answer: Answer) -> dict[str, Any]:
    result: dict[str, Any] = {"label": answer.label, "probability": answer.ranking[0][1]}
    if len(answer.ranking) > 1:
        result["top"] = [{"label": label, "probability": p} for label, p in answer.ranking]
    if answer.ngrams is not None:
        result["ngrams"] = [{"ngram": ngram, "weight": weight} for ngram, weight in answer.ngrams]
    return result


def _as_cells(answer: Answer) -> list[object]:
    cells: list[object] = [cell for label, p in answer.ranking for cell in (label, round(p, 4))]
    cells[0] = answer.label or ""
    if answer.ngrams is not None:
        cells.append(", ".join(f'"{ngram}" {weight:+.2f}' for ngram, weight in answer.ngrams))
    return cells


def _as_line(answer: Answer) -> str:
    label, *rest = _as_cells(answer)
    return "\t".join(
        f"{cell:.4f}" if isinstance(cell, float) else printable(str(cell))
        for cell in [label or "(unsure)", *rest]
    )
