"""What the tasks with labels score alike."""

import logging
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any

from newtoncg.data.corpora.examples import Examples
from newtoncg.data.text.pairing import shown
from newtoncg.errors import InputError
from newtoncg.tasks.report import Table, some_of

logger = logging.getLogger(__name__)


def precision_recall_f1(right: float, given: float, wanted: float) -> dict[str, float]:
    """Score `given` answers, of which so many are `right`. A share of nothing is 0."""
    return {
        "precision": float(right / max(given, 1)),
        "recall": float(right / max(wanted, 1)),
        "f1": float(2 * right / max(given + wanted, 1)),
    }


def mistake(examples: Examples, row: int, **answers: Any) -> dict[str, Any]:
    """Return where a row stands and its text, followed by its right and its wrong answer."""
    line = examples.lines[row] if examples.lines else None
    return {"line": line, "text": shown(examples.texts[row]), **answers}


def label_table(header: Sequence[str], scores: Mapping[str, Any], unseen: Collection[str]) -> Table:
    """Show each label's figures. `header` names the label, and then the key of its count."""
    rows = [
        (
            f"{label} (never seen in training)" if label in unseen else label,
            f"{figures[header[1].lower()]:,}",
            *(f"{figures[name]:.3f}" for name in ("precision", "recall", "f1")),
        )
        for label, figures in scores.items()
    ]
    return Table([*header, "Precision", "Recall", "F1"], rows)


def unseen_labels(
    source: str, found: Iterable[str], known: Sequence[str], effect: str
) -> dict[str, int]:
    """Count and name the labels that training lacked, and refuse a file that has no others."""
    counts, trained = Counter(found), set(known)
    unseen = {label: rows for label, rows in counts.most_common() if label not in trained}
    if unseen and len(unseen) == len(counts):
        raise InputError(
            f"{source}: training never saw any of its labels ({some_of(list(unseen))}). The model "
            f"knows {some_of(known)}. If another column holds those, name it with --label-column."
        )
    if unseen:
        message = "%s: training never saw the labels %s, which occur %d times. %s"
        logger.warning(message, source, some_of(list(unseen)), sum(unseen.values()), effect)
    return unseen
