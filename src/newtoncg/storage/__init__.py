"""Model folders and checkpoints: versions and atomic writes. None of it needs PyTorch."""
