"""When a closure's step solves, and the damped Gauss-Newton system that it then solves."""

import math
import warnings
from collections.abc import Iterable, Sequence
from typing import Any

import torch
from torch import Tensor

from newtoncg.optim.cg import conjugate_gradient
from newtoncg.optim.closures.runner import Runner
from newtoncg.optim.ranks import Ranks
from newtoncg.optim.report import ExitReason, StepReport
from newtoncg.optim.solve.gauss_newton import GaussNewton, Lineariser, NotCachedError
from newtoncg.optim.solve.residuals import UnknownLossError
from newtoncg.optim.step import constants as K
from newtoncg.optim.step import update
from newtoncg.optim.step.entries import Entry

_CG_MAX_ITER = 6  # its default


def wants_to_solve(settings: dict[str, Any], run: dict[str, Any]) -> bool:
    """A solve that has begun goes on for shorter texts, so that mixed lengths do not flip it."""
    if settings["cg_max_iter"] is not None:
        return settings["cg_max_iter"] > 0
    least = K.LONG / 2 if run["solving"] else K.LONG
    return settings["path"] != "autodiff" and (run["recurrence"] or 0) >= least


def note_recurrence(run: dict[str, Any], length: float) -> None:
    mean = length if run["recurrence"] is None else run["recurrence"]
    run["recurrence"] = K.MOMENTUM * mean + (1 - K.MOMENTUM) * length


def linearise(
    lineariser: Lineariser,
    runner: Runner,
    ranks: Ranks,
    settings: dict[str, Any],
    run: dict[str, Any],
) -> GaussNewton | None:
    """Return the batch's curvature. A solve that nobody asked for is given up if it cannot pay."""
    asked, budget = settings["cg_max_iter"], settings["cache_megabytes"] * 1e6
    path = "autodiff" if run["autodiff"] else settings["path"] if asked else "cached"
    try:
        system = lineariser(runner, ranks, path, budget)
        if system.loss < -1e-6:
            raise UnknownLossError(
                f"the loss is {system.loss:.3g}, but a solve sizes its steps as a share of it; "
                "add a constant so that it is never negative"
            )
    except (UnknownLossError, NotCachedError) as error:
        if asked:
            raise
        warnings.warn(
            "NewtonCG goes on without its solve, which is fastest on long recurrences: "
            f"{getattr(error, 'cause', error)}. Pass cg_max_iter=0 to silence this warning.",
            stacklevel=2,
        )
        run["recurrence"] = 0.0
        return None
    run["autodiff"] |= system.path != "cached" and path == "auto"
    return system


def switch(run: dict[str, Any], states: Iterable[dict[str, Any]], solving: bool) -> None:
    """A solve keeps its last direction in the momentum's place, so each starts that afresh."""
    if solving != run["solving"]:
        for state in filter(None, states):
            state["momentum"].zero_()
        run.update(solving=solving, solves=0)


def solve(
    system: GaussNewton,
    entries: Sequence[Entry],
    scaling: update.Scaling,
    run: dict[str, Any],
    annealing: float,
) -> StepReport:
    """(M + G / λ) d = 0.8 M d₀ + 0.2 g, solved from 0.8 d₀, where d₀ is the last direction.

    So d₀ is damped by the new batch's curvature too, as in SPRING (Goldshlager et al., 2024):
    momentum builds up only where the loss stays flat.
    """
    space, age = system.space, run["solves"]
    iterations = entries[0].group["cg_max_iter"] or _CG_MAX_ITER
    last = space.gather(entry.state["momentum"] for entry in entries)
    inverse = update.absorb(entries, scaling)

    def precondition(vector: Tensor) -> Tensor:
        blocks = zip(entries, space.blocks(vector), strict=True)
        return torch.cat([inverse(entry, block).flatten() for entry, block in blocks])

    # λ = κ · trace(M⁻¹G) / examples. CG needs about 1 / √κ iterations, so more allow less.
    sample = system.sample(seed=run["steps"])
    eigenvalue = float(sample.dot(precondition(sample))) / system.examples
    eigenvalue = 0.7 * run["eigenvalue"] + 0.3 * eigenvalue if age else eigenvalue
    damping = max((3 / max(iterations, 3)) ** 2, 0.1) * eigenvalue
    weight = 1 / damping if damping else 0.0

    fresh = 0.2 / (1 - 0.8 ** (age + 1))
    residual = (system.gradient * (scaling.scale * fresh)).sub_(
        system.matvec(last), alpha=(1 - fresh) * weight
    )
    solution = conjugate_gradient(
        lambda vector: system.matvec(vector).mul_(weight),
        residual,
        max_iter=iterations,
        tolerance=torch.finfo(space.dtype).eps ** 0.5 * residual.norm(),
        precondition=precondition,
        add_metric=True,
    )
    direction = solution.x.add_(last, alpha=1 - fresh)

    own = system.divergence(direction) ** 0.5
    mean = run["sensitivity"] if age else own
    if age:  # measured on examples that had no part in that direction
        root = system.divergence(last, 0.2 * mean**2 or math.inf) ** 0.5
        mean = 0.8 * min(mean or root, 10 * root or math.inf) + 0.2 * root
    finite = math.isfinite(own + mean + damping)
    blocks = space.blocks(direction if finite else last)
    for entry, block in zip(entries, blocks, strict=True):
        entry.write(entry.state["momentum"], block)
    if not finite:
        return StepReport(exit_reason=ExitReason.NON_FINITE, path=system.path, skipped=True)
    run.update(solves=age + 1, eigenvalue=eigenvalue, sensitivity=mean)

    # One chaotic example can make G stop all progress, and saturated units make it allow anything.
    ordinary = [entry.state["size"] * entry.gradient.numel() ** 0.5 for entry in entries]
    lengths = [float(block.norm()) or math.inf for block in blocks]
    least, most = K.SOLVED_RANGE
    ratios = [
        a / b for e, a, b in zip(entries, ordinary, lengths, strict=True) if e.rotated and a / b
    ]
    size = K.DIVERGENCE**0.5 / max(mean, own / 2) if own else 0.0
    size = max(size, least * min(ratios, default=0))
    for entry, block, usual, length in zip(entries, blocks, ordinary, lengths, strict=True):
        bounded = annealing * min(size, most * usual / length)
        update.move(entry, (block, scaling.usable, bounded), scaling)
    return StepReport(
        cg_iterations=solution.iterations,
        exit_reason=solution.reason,
        step_size=annealing * size,
        path=system.path,
        damping=damping,
    )
