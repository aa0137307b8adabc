"""Choosing BLEU's tokenizer by the script of the texts."""

import re
from collections.abc import Sequence

from sacrebleu.metrics import BLEU

HAN = "\u3400-\u9fff"
UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff"  # Thai, Lao, Burmese, Khmer, kana


def bleu_for(texts: Sequence[str]) -> BLEU:
    """Return a BLEU that finds the words in these texts: the usual one needs spaces for that."""
    text = "".join(texts)
    if len(re.findall(f"[{UNSPACED}]", text)) > len(text) / 10:
        return BLEU(tokenize="char", force=True)
    chinese = len(re.findall(f"[{HAN}]", text)) > len(text) / 10
    return BLEU(tokenize="zh" if chinese else "13a", force=True)
