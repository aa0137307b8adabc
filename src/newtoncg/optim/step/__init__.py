"""The parts of a `NewtonCG` step, in order: gradient, effort, probe, size, metric, direction."""
