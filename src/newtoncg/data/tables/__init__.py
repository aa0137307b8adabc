"""Bytes → rows of cells, in any format. Nothing here decides which column is text or label."""
