"""Word vectors and embeddings."""
