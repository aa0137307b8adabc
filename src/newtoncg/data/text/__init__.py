"""Texts → tokens, subwords and batches."""
