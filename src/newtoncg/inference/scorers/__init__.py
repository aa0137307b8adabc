"""Texts to rows of scores, by n-grams, a network or a frozen encoder. A task gives them meaning."""
