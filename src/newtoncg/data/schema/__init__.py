"""Rows → typed columns → the columns that a task needs."""
