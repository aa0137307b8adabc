"""A labelling tool's record → what people decided, without guesses or abandoned work."""

import re
from collections import Counter
from typing import Any
from unicodedata import normalize

from newtoncg.data.tables.rows import as_text, is_list_of

_GUESSES = {"prediction", "predictions", "suggestions", "drafts"}
_SUGGESTION = re.compile(r".+[.-]suggestion([.-]\w+)?")  # as Argilla flattens them
_PRODIGY_KEYS = {"label", "spans", "accept", "_input_hash", "_task_hash"}
_ANSWER_KEYS = ("start", "end", "labels", "choices", "rating", "number", "taxonomy")
_NONE = "not annotated"


def studio_key(record: Any) -> str | None:
    """Return where a task of Label Studio has its annotations, which were once `completions`."""
    task = isinstance(record, dict) and isinstance(record.get("data"), dict)
    keys = ("annotations", "completions") if task else ()
    return next((key for key in keys if isinstance(record.get(key), list)), None)


def annotated(record: Any, studio: str | None) -> tuple[Any, str | None]:
    """Return a record with one annotator's work, and why it is rejected.

    `studio` is the `studio_key` of the file, since a task that nobody did may lack it.
    """
    if not isinstance(record, dict):
        return record, None
    record = _without_guesses(record)
    if studio := studio_key(record) or (studio if "data" in record else None):
        record[studio], reason = _agreed(record[studio] if studio_key(record) else [])
        return record, reason
    match record:
        case {"answer": str(answer)} if _PRODIGY_KEYS & record.keys() and _rejects(answer):
            return record, f"rejected ('answer' is {answer!r})"
        case {"annotation_agent": _, "annotation": given}:  # Argilla's first layout
            discarded = record.get("status") == "Discarded"
            return record, _NONE if given is None else "rejected (discarded)" if discarded else None
    reasons = list[str | None]()
    for key, value in record.items():  # Argilla's later ones
        if key.endswith(".responses.status"):
            reasons.append(None if "submitted" in as_text(value) else "not submitted")
        elif _are_responses(key, value):
            kept, reason = _agreed(value)
            record[key] = kept or value[:1]  # An empty list would make a column of its own.
            reasons.append(reason)
    return record, reasons[0] if reasons and all(reasons) else None


def _rejects(answer: str) -> bool:
    return normalize("NFKC", answer).casefold().strip(" .") in ("reject", "ignore")


def _are_responses(key: str, value: Any) -> bool:
    marks = {"status"} if key == "responses" else {"status", "user_id", "value"}
    return is_list_of(value, dict) and all(marks <= each.keys() for each in value)


def _agreed(annotations: list[Any]) -> tuple[list[Any], str | None]:
    """Keep one finished annotation: the ground truth, or else that of most annotators."""
    done = [
        _without_guesses(each)
        for each in annotations
        if isinstance(each, dict) and each.get("status") not in ("discarded", "draft")
        if not (each.get("was_cancelled") or each.get("skipped"))
    ]
    if not done:
        return [], "rejected (its annotations were cancelled)" if annotations else _NONE
    done = [each for each in done if each.get("ground_truth")] or done
    answers = list(map(_answer, done))
    (answer, votes), *others = Counter(answers).most_common(2)
    tied = any(count == votes for _, count in others)
    return [done[answers.index(answer)]], "its annotators disagree, with no majority" * tied or None


def _answer(annotation: dict[str, Any]) -> frozenset[str]:
    """Return what two annotations share if they agree, whatever their ids, order and notes."""
    if not is_list_of(results := annotation.get("result", []), dict):
        return frozenset(as_text(annotation.get(key)) for key in ("value", "values"))
    values = [value for result in results if isinstance(value := result.get("value"), dict)]
    parts = ([value[key] for key in _ANSWER_KEYS if key in value] for value in values)
    return frozenset(" ".join(sorted(as_text(part).split())) for part in parts if part)


def _without_guesses(record: dict[str, Any]) -> dict[str, Any]:
    """A tool's guesses are lists or objects. A plain value of that name is the user's own."""
    kept = {k: v for k, v in record.items() if not (k in _GUESSES and isinstance(v, list | dict))}
    return {key: value for key, value in kept.items() if not _SUGGESTION.fullmatch(str(key))}
