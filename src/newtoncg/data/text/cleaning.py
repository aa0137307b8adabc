"""The text that a model sees, alike for training and for predicting."""

import unicodedata


def clean_text(text: str) -> str:
    """Remove differences that cannot be seen: padding, no-break spaces, accents stored apart."""
    if not text.isascii():
        text = text.encode(errors="replace").decode()  # Tokenizers reject half an emoji.
        text = unicodedata.normalize("NFC", text).replace("\xa0", " ").replace("\ufeff", "")
    return text.replace("\0", "").strip()
