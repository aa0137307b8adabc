"""A batch's loss and gradient alone, for the steps that need no curvature."""

import math

from newtoncg.optim.curvature.mean_loss import mean_loss
from newtoncg.optim.curvature.rules import CPU_GRADIENT, GRADIENT
from newtoncg.optim.curvature.space import Space
from newtoncg.optim.curvature.tracing.runner import Runner
from newtoncg.optim.ranks import Ranks


class Gradient:
    """One ordinary backward pass for each part. The attributes are those of `GaussNewton`.

    With `stock`, no kernel is replaced by a faster one.
    """

    def __init__(self, runner: Runner, ranks: Ranks, stock: bool) -> None:
        method = GRADIENT if stock or runner.device.type != "cpu" else CPU_GRADIENT
        losses, found = [], []
        for trace in runner.run(method):
            losses.append((trace.value, trace.weight))
            if trace.weight and math.isfinite(trace.value):
                found += [(*pair, trace.weight) for pair in trace.last_gradient()]
        self.loss, self.terms = mean_loss(losses, ranks)
        self.space = Space.spanning(runner.params, (leaf.reach for leaf, _, _ in found), ranks)
        self.gradient = self.space.zeros()
        for leaf, gradient, weight in found:
            self.space.add(self.gradient, *leaf.reach, gradient, weight / self.terms)
        ranks.sum(self.gradient)
