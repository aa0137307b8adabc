"""Seeing a loss being computed in the user's own loop, so that it can be computed again."""
