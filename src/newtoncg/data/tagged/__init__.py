"""Tagged sentences: reading them, and cutting them into words, features and subwords."""
