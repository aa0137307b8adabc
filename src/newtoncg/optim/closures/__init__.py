"""Running and differentiating a closure, for all three optimizers."""
