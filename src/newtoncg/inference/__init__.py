"""Saved models: their format, predicting and scoring."""
