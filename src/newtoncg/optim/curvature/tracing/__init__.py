"""Watching a forward pass: the calls that it makes, and the graph that they leave."""
