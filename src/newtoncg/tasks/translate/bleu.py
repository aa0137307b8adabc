"""Scoring translations against references, with sacreBLEU."""

import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from sacrebleu.metrics import BLEU, CHRF

from newtoncg.inference.likelihood import pair_figures
from newtoncg.tasks.translate import BEAM
from newtoncg.tasks.translate.translator import Translator

_BANDS = (0, 10, 20, 30, 50)  # Each holds the lengths above it, up to the next.
_HAN = re.compile("[\u3400-\u9fff]")
# Thai, Lao, Burmese, Khmer and kana.
_UNSPACED = re.compile("[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff]")


@dataclass(frozen=True)
class Band:
    """The BLEU of the rows whose sources have from `shortest` to `longest` words."""

    shortest: int
    longest: int
    rows: int
    bleu: float


@dataclass(frozen=True)
class Scores:
    """BLEU and chrF run from 0 to 100. `loss` is by token, without label smoothing."""

    rows: int
    loss: float
    bleu: float
    chrf: float
    bleu_signature: str
    chrf_signature: str
    beam: int
    by_length: list[Band]


def score(
    translator: Translator, sources: Sequence[str], targets: Sequence[str], beam: int = BEAM
) -> Scores:
    """Translate the sources, and compare with the targets as plain, cased text."""
    translations = translator.predict(sources, beam=beam)
    figures = pair_figures(translator.network, *map(translator.encode, (sources, targets)))
    bleu, chrf = bleu_for(targets), CHRF()
    return Scores(
        rows=len(sources),
        loss=figures["loss"],
        bleu=bleu.corpus_score(translations, [targets]).score,
        chrf=chrf.corpus_score(translations, [targets]).score,
        bleu_signature=str(bleu.get_signature()),
        chrf_signature=str(chrf.get_signature()),
        beam=beam,
        by_length=_by_length(bleu, sources, translations, targets),
    )


def bleu_for(texts: Sequence[str]) -> BLEU:
    """Return a BLEU that finds the words in these texts: the usual one needs spaces for that."""
    text = "".join(texts)
    if len(_UNSPACED.findall(text)) > len(text) / 10:
        return BLEU(tokenize="char", force=True)
    chinese = len(_HAN.findall(text)) > len(text) / 10
    return BLEU(tokenize="zh" if chinese else "13a", force=True)


def _by_length(
    bleu: BLEU, sources: Sequence[str], translations: Sequence[str], targets: Sequence[str]
) -> list[Band]:
    split = bleu_for(sources).tokenizer
    bands = defaultdict(list)
    for source, translation, target in zip(sources, translations, targets, strict=True):
        length = len(split(source).split())
        bands[bisect_left(_BANDS, length)].append((length, translation, target))
    return [_band(bleu, bands[index]) for index in sorted(bands)]


def _band(bleu: BLEU, rows: list[tuple[int, str, str]]) -> Band:
    lengths, translations, targets = zip(*rows, strict=True)
    return Band(
        min(lengths), max(lengths), len(rows), bleu.corpus_score(translations, [targets]).score
    )
