"""Noticing that a pretrained model was made for another language than that of the texts."""

import logging
import re
import unicodedata
from collections.abc import Sequence

from tokenizers import Tokenizer

logger = logging.getLogger(__name__)

MULTILINGUAL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
# English vocabularies give English over 3 letters a token, German about 2.5 and Chinese 1.
_FEWEST_LETTERS = 2.75
ENGLISH_LETTERS = 3.1  # The Romance languages share enough words to pass the lower mark.
_NO_WORD = re.compile(r"[!-~]*(?:[@#/_0-9]|[A-Z]{2})[!-~]*")  # Addresses, handles and codes.
_SAMPLE, _CHARACTERS = 500, 300


def warn_if_foreign(tokenizer: Tokenizer, texts: Sequence[str], source: str) -> None:
    """Warn if the model's vocabulary lacks most words of the texts."""
    if letters_a_token(tokenizer, texts) < _FEWEST_LETTERS:
        logger.warning(
            "%s does not know most words of these texts, so the model may be poor. Try %s.",
            source,
            "--model ngram, which learns any language"
            if source == MULTILINGUAL
            else f"--embeddings {MULTILINGUAL}, which knows 50 languages",
        )


def letters_a_token(tokenizer: Tokenizer, texts: Sequence[str]) -> float:
    """Return how many letters a token of a word conveys, on average over a sample.

    A vocabulary has whole words of its own languages. Others it spells out by letters or bytes, or
    replaces by the unknown token, which conveys none.
    """
    sample = [_NO_WORD.sub("", text[:_CHARACTERS]) for text in texts[:: len(texts) // _SAMPLE + 1]]
    unknown = {tokenizer.token_to_id(name) for name in ("[UNK]", "<unk>")}
    letters = tokens = 0
    for text in sample:
        encoding = tokenizer.encode(text, add_special_tokens=False)
        sizes, known = [_letters(character) for character in text], set[int]()
        for token, (start, stop) in zip(encoding.ids, encoding.offsets, strict=True):
            tokens += any(sizes[start:stop])
            known.update(() if token in unknown else range(start, stop))
        letters += sum(sizes[place] for place in known)
    return letters / tokens if tokens else float("inf")


def _letters(character: str) -> int:
    """A Chinese, Japanese or Korean character is a syllable, and counts as three letters."""
    if unicodedata.category(character)[0] not in "LM":
        return 0
    return 3 if unicodedata.east_asian_width(character) == "W" else 1
