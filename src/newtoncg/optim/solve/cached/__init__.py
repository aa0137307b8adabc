"""The cached path: per-example Jacobians, read from one forward and backward pass."""
