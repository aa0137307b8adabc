"""Scoring, decoding and calibration, for any task."""
