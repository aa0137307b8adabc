"""From files to examples and token batches; word vectors."""
