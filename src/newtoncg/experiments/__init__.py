"""Comparing optimizers: runs, their stored results, searches and reports."""
