"""The two ways that a batch reaches `NewtonCG`: as `.grad` from a loop, or as a closure."""
