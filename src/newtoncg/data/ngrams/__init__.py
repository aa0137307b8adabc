"""Texts → weighted word and character n-grams."""
