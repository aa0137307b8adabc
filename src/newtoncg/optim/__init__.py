"""The optimizers. This package imports only PyTorch and knows nothing of text."""
