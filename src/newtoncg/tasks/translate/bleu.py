"""Scoring translations against references, with sacreBLEU."""

import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from sacrebleu.metrics import BLEU, CHRF

from newtoncg.inference.likelihood import pair_figures
from newtoncg.tasks.translate.options import BEAM
from newtoncg.tasks.translate.translator import Translator

_BANDS = (0, 10, 20, 30, 50)  # Each holds the lengths above it, up to the next.
_HAN = re.compile("[\u3400-\u9fff]")
# Thai, Lao, Burmese, Khmer and kana.
_UNSPACED = re.compile("[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff]")


def score(
    translator: Translator, sources: Sequence[str], targets: Sequence[str], beam: int = BEAM.default
) -> dict[str, Any]:
    """Translate the sources, and compare with the targets as plain, cased text.

    BLEU and chrF run from 0 to 100. `loss` is by token, without label smoothing.
    """
    translations = translator.predict(sources, beam=beam)
    figures = pair_figures(translator.network, *map(translator.encode, (sources, targets)))
    bleu, chrf = bleu_for(targets), CHRF()
    split, bands = bleu_for(sources).tokenizer, defaultdict(list)
    for source, translation, target in zip(sources, translations, targets, strict=True):
        length = len(split(source).split())
        bands[bisect_left(_BANDS, length)].append((length, translation, target))
    return {
        "rows": len(sources),
        "loss": figures["loss"],
        "bleu": bleu.corpus_score(translations, [targets]).score,
        "chrf": chrf.corpus_score(translations, [targets]).score,
        "bleu_signature": str(bleu.get_signature()),
        "chrf_signature": str(chrf.get_signature()),
        "beam": beam,
        "by_length": [_band(bleu, bands[index]) for index in sorted(bands)],
    }


def bleu_for(texts: Sequence[str]) -> BLEU:
    """Return a BLEU that finds the words in these texts: the usual one needs spaces for that."""
    text = "".join(texts)
    if len(_UNSPACED.findall(text)) > len(text) / 10:
        return BLEU(tokenize="char", force=True)
    chinese = len(_HAN.findall(text)) > len(text) / 10
    return BLEU(tokenize="zh" if chinese else "13a", force=True)


def _band(bleu: BLEU, rows: list[tuple[int, str, str]]) -> dict[str, Any]:
    """Score the rows whose sources have from `shortest` to `longest` words."""
    lengths, translations, targets = zip(*rows, strict=True)
    figure = bleu.corpus_score(translations, [targets]).score
    return {"shortest": min(lengths), "longest": max(lengths), "rows": len(rows), "bleu": figure}
