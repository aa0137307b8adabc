"""Measuring, by rare forward passes, what a step does to the predictions."""
