"""Results for people to read: a sentence, a table, plots, a CSV file and one HTML page."""
