"""Untuned NewtonCG against tuned optimizers, on the clock."""
