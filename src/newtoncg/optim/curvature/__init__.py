"""Gradients and curvature products, from the parameters and a closure alone."""
