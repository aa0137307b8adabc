"""What labelling tools export besides their annotators' labels."""

from typing import Any

_GUESSES = {"prediction", "predictions", "suggestions", "drafts"}
_PRODIGY_KEYS = {"label", "spans", "accept", "_input_hash", "_task_hash"}


def annotated(record: Any) -> tuple[Any, str | None]:
    """Return a record less its model's guesses and cancelled work, and why it is rejected."""
    match record := _without_guesses(record):
        case {"data": dict(), "annotations": list(annotations)}:  # Label Studio
            done = [a for a in annotations if isinstance(a, dict) and not a.get("was_cancelled")]
            reason = "rejected (its annotations were cancelled)" if annotations else "not annotated"
            record = {**record, "annotations": list(map(_without_guesses, done))}
            return record, None if done else reason
        case {"answer": "reject" | "ignore" as answer} if _PRODIGY_KEYS & record.keys():
            return record, f"rejected ('answer' is {answer!r})"
        case {"responses": [{"status": "discarded"}, *_]}:  # Argilla
            return record, "rejected (its response was discarded)"
    return record, None


def _without_guesses(record: Any) -> Any:
    """A tool's guesses are lists or objects. A plain value of that name is the user's own."""
    if not isinstance(record, dict) or _GUESSES.isdisjoint(record):
        return record
    return {k: v for k, v in record.items() if not (k in _GUESSES and isinstance(v, list | dict))}
