"""The convex taggers: a CRF on the words' features, with or without an encoder's vectors."""
