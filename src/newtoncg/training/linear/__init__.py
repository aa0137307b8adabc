"""The one convex fitter: features, a solver, and the search for its regularisation."""
