"""A language model of width 768."""
