"""Warnings for a file that can be read as asked, but looks meant for the other task."""

import logging

from newtoncg.data.corpora.examples import Examples
from newtoncg.data.corpora.pairs import Pairs
from newtoncg.data.languages import side_of
from newtoncg.data.names import LABEL_ROLES, is_name, is_number, role_of

logger = logging.getLogger(__name__)

PAIRS_HINT = "If these are sentence pairs, add --task translate"
LABELS_HINT = "If these are labelled texts, leave out --task translate"


def warn_if_pairs(examples: Examples) -> None:
    """Warn if most texts have a label of their own, as they have a translation."""
    labels, texts = len(set(examples.labels)), len(set(examples.texts))
    if labels >= 5 and labels > texts / 2:
        logger.warning(
            "%s has %d different labels for %d texts, too many to learn. %s.",
            *(examples.source, labels, texts, PAIRS_HINT),
        )


def warn_if_labelled(pairs: Pairs) -> None:
    """Warn if either side holds classes: many files have the label first."""
    for side, name, values, others in (
        ("targets", pairs.columns.label, pairs.targets, pairs.sources),
        ("sources", "".join(pairs.columns.text), pairs.sources, pairs.targets),
    ):
        distinct, texts = list(dict.fromkeys(values)), len(set(others))
        if _are_classes(name, distinct, texts):
            logger.warning(
                "%s: the %s look like labels, not sentences: %d texts share only %d, such as %r. "
                "To train a classifier on a table of these, leave out --task translate.",
                *(pairs.name, side, texts, len(distinct), distinct[0][:40]),
            )


def _are_classes(name: str, distinct: list[str], texts: int) -> bool:
    """Whether short values each stand for more texts than a phrase has ways to say it.

    That is ten, or fewer where there are fewer values, or two in a column named as labels are.
    """
    named = role_of(name) in LABEL_ROLES and not side_of(name)
    each = 2 if named else min(max(len(distinct), 3), 10)
    short = (is_name(value) or is_number(value) for value in distinct)
    return texts >= each * len(distinct) and sum(short) > len(distinct) / 2
