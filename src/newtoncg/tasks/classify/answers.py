"""Answers as `predict` gives them: ranked, withheld when unsure, and with their evidence."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from newtoncg.errors import InputError
from newtoncg.tasks.classify.classifier import Classifier, decide
from newtoncg.tasks.families.threshold import parse_threshold
from newtoncg.tasks.spec import Reply, Responder

_NGRAMS_SHOWN = 5


def responder(
    model: Classifier, top_k: int, min_probability: float, explain: bool, threshold: str | None
) -> Responder:
    scorer: Any = model.scorer
    top_k, own = min(top_k, len(model.labels)), parse_threshold(threshold, model.labels)
    if explain and scorer.kind.endswith("-pair"):
        raise InputError("--explain does not work on pairs of texts. Leave it out.")
    if explain and not hasattr(scorer, "explain"):
        raise InputError(f"--explain needs an ngram model, and this is a {scorer.kind} one.")

    def reply(text: str, probabilities: np.ndarray, answer: int, sure: bool) -> Reply:
        """The answer comes first even if it is withheld, and then the likeliest others."""
        order = [answer]
        if top_k > 1:
            others = np.argsort(-probabilities, kind="stable")
            order += others[others != answer][: top_k - 1].tolist()
        ranking = [(model.labels[i], float(probabilities[i])) for i in order]
        label = ranking[0][0] if sure else None
        record: dict[str, Any] = {"label": label, "probability": ranking[0][1]}
        _, *cells = (cell for name, p in ranking for cell in (name, round(p, 4)))
        if top_k > 1:
            record["top"] = [{"label": name, "probability": p} for name, p in ranking]
        if explain:
            ngrams = scorer.explain(text, answer, _NGRAMS_SHOWN)
            record["ngrams"] = [{"ngram": ngram, "weight": weight} for ngram, weight in ngrams]
            cells.append(", ".join(f'"{ngram}" {weight:+.2f}' for ngram, weight in ngrams))
        fields = [f"{cell:.4f}" if isinstance(cell, float) else str(cell) for cell in cells]
        return Reply(record, [label or "", *cells], [label or "(unsure)", *fields])

    def answer(texts: Sequence[str]) -> list[Reply]:
        probabilities = np.exp(model.log_probabilities(texts))
        answers, _, sureness = decide(probabilities, own)
        return list(map(reply, texts, probabilities, answers.tolist(), sureness >= min_probability))

    suffixes = ["", *(f"_{rank}" for rank in range(2, top_k + 1))]
    columns = [name + suffix for suffix in suffixes for name in ("prediction", "probability")]
    return Responder([*columns, "ngrams"] if explain else columns, answer)
