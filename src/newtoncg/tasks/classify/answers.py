"""Answers as `predict` gives them: ranked, withheld when unsure, and with their evidence."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from newtoncg.errors import InputError
from newtoncg.tasks.classify.classifier import Classifier
from newtoncg.tasks.classify.decision import decide
from newtoncg.tasks.families.threshold import parse_threshold
from newtoncg.tasks.spec import Reply

_NGRAMS_SHOWN = 5


@dataclass(frozen=True)
class Answer:
    label: str | None
    """None if the model abstains."""
    ranking: list[tuple[str, float]]
    """The answer, even if it is withheld, then the likeliest others, with their probabilities."""
    ngrams: list[tuple[str, float]] | None
    """What spoke most for the answer, with how much; None unless asked for."""


class Answerer:
    """Turns batches of texts into replies."""

    def __init__(
        self,
        classifier: Classifier,
        top_k: int,
        min_probability: float,
        explain: bool,
        threshold: str | None = None,
    ) -> None:
        self.classifier = classifier
        self.top_k = min(top_k, len(classifier.labels))
        self.min_probability = min_probability
        self.threshold = parse_threshold(threshold, classifier.labels)
        self._explain = getattr(classifier.scorer, "explain", None) if explain else None
        if explain and not self._explain:
            kind = classifier.scorer.kind
            if kind.endswith("-pair"):
                raise InputError("--explain does not work on pairs of texts. Leave it out.")
            raise InputError(f"--explain needs an ngram model, and this is a {kind} one.")

    def columns(self) -> list[str]:
        suffixes = ["", *(f"_{rank}" for rank in range(2, self.top_k + 1))]
        columns = [name + suffix for suffix in suffixes for name in ("prediction", "probability")]
        return [*columns, "ngrams"] if self._explain else columns

    def __call__(self, texts: Sequence[str]) -> list[Reply]:
        probabilities = np.exp(self.classifier.log_probabilities(texts))
        decisions = decide(probabilities, self.threshold)
        sure = decisions.sure(self.min_probability)
        answers = map(self._answer, texts, probabilities, decisions.answers.tolist(), sure)
        return [Reply(_as_object(a), _as_cells(a), _as_fields(a)) for a in answers]

    def _answer(self, text: str, probabilities: np.ndarray, answer: int, sure: bool) -> Answer:
        order = [answer]
        if self.top_k > 1:
            others = np.argsort(-probabilities, kind="stable")
            order += others[others != answer][: self.top_k - 1].tolist()
        ranking = [(self.classifier.labels[i], float(probabilities[i])) for i in order]
        return Answer(
            ranking[0][0] if sure else None,
            ranking,
            self._explain(text, order[0], _NGRAMS_SHOWN) if self._explain else None,
        )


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


def _as_fields(answer: Answer) -> list[str]:
    label, *rest = _as_cells(answer)
    cells = [label or "(unsure)", *rest]
    return [f"{cell:.4f}" if isinstance(cell, float) else str(cell) for cell in cells]
