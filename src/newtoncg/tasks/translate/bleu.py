"""Scoring translations against references, with sacreBLEU."""

import logging
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from sacrebleu.metrics import BLEU, CHRF

from newtoncg.tasks.bleu import bleu_for
from newtoncg.tasks.translate.options import BEAM

logger = logging.getLogger(__name__)

_BANDS = (0, 10, 20, 30, 50)  # Each holds the lengths above it, up to the next.


def score(
    translator: Any, sources: Sequence[str], targets: Sequence[str], beam: int = BEAM.default
) -> dict[str, Any]:
    """Translate the sources, and compare with the targets as plain, cased text.

    BLEU and chrF run from 0 to 100. `loss` is by token, without label smoothing.
    """
    translations = translator.predict(sources, beam=beam)
    bleu, chrf = bleu_for(targets), CHRF()
    split, bands = bleu_for(sources).tokenizer, defaultdict(list)
    for source, translation, target in zip(sources, translations, targets, strict=True):
        length = len(split(source).split())
        bands[bisect_left(_BANDS, length)].append((length, translation, target))
    return {
        "rows": len(sources),
        "loss": translator.pair_loss(sources, targets),
        "bleu": bleu.corpus_score(translations, [targets]).score,
        "chrf": chrf.corpus_score(translations, [targets]).score,
        "bleu_signature": str(bleu.get_signature()),
        "chrf_signature": str(chrf.get_signature()),
        "beam": beam,
        "by_length": [_band(bleu, bands[index]) for index in sorted(bands)],
    }


def validation_scores(
    translator: Any, sources: Sequence[str], targets: Sequence[str]
) -> dict[str, Any]:
    logger.info("Translating the %d validation pairs.", len(sources))
    scores = score(translator, sources, targets)
    return {name: scores[name] for name in ("rows", "loss", "bleu", "chrf")}


def _band(bleu: BLEU, rows: list[tuple[int, str, str]]) -> dict[str, Any]:
    """Score the rows whose sources have from `shortest` to `longest` words."""
    lengths, translations, targets = zip(*rows, strict=True)
    figure = bleu.corpus_score(translations, [targets]).score
    return {"shortest": min(lengths), "longest": max(lengths), "rows": len(rows), "bleu": figure}
