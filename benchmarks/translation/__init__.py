"""The translator, trained by NewtonCG and by Adam."""
