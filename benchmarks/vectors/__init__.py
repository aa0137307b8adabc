"""The memory that a large file of word vectors takes."""
