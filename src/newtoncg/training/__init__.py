"""The one minibatch loop and the one convex fitter. Neither knows what its task is."""
