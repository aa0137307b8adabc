"""From gradients to new weights. `update.py` has the step from top to bottom."""
