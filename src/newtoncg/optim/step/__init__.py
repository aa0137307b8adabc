"""The parts of a `NewtonCG` step, in order: gradient, planner, probe, size, metric, direction."""
