"""Word vectors and token tables."""
