"""Encoder-decoders, which write one sequence of tokens from another."""
