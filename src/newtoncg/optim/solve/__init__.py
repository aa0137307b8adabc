"""The Gauss-Newton solve, which `NewtonCG` adds to a closure's step on a long recurrence."""
