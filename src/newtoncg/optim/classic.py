"""The optimizer of Tao Xiang's 2021 study."""

from typing import Any, Literal

import torch
from torch import Tensor
from torch.optim.optimizer import ParamsT

from newtoncg.optim.base import SecondOrderOptimizer, all_finite
from newtoncg.optim.cg import conjugate_gradient
from newtoncg.optim.closures.hessian import Hessian
from newtoncg.optim.closures.runner import Runner
from newtoncg.optim.closures.space import Space
from newtoncg.optim.ranks import Group, Ranks
from newtoncg.optim.report import ExitReason, StepReport


class ClassicNewtonCG(SecondOrderOptimizer):
    """The Newton-CG of "Extending a Newton-CG Second-order Optimizer to NLP" (Xiang, 2021).

    It is here for comparison; `NewtonCG` is the one to train with. For each parameter tensor,
    all at the same weights, with g its gradient and H its diagonal block of the Hessian:

    1. Solve (H + τI) p = -g by plain CG from zero, with no test for negative curvature.
    2. Replace p by -g if the descent test fails.
    3. w ← w + lr · p.

    Args:
        params: Parameters, or groups of them.
        lr: The learning rate. It may vary by group.
        tau: The damping τ, which is also the descent test's threshold.
        cg_max_iter: The most Hessian products for each tensor.
        cg_tol: CG stops at a residual this short.
        descent_test: "thesis" replaces p when gᵀp > τ, as the text says; "reference" replaces
            it when gᵀp ≥ -τ, as the published code does.
        process_group: The ranks that share a batch: None for all, False for no sharing.

    Example:
        >>> import torch
        >>> from newtoncg import ClassicNewtonCG
        >>> w = torch.zeros(2, requires_grad=True)
        >>> optimizer = ClassicNewtonCG([w], lr=1.0)
        >>> loss = optimizer.step(lambda: (w[0] - 1) ** 2 + 50 * (w[1] - 2) ** 2)
        >>> [round(value, 3) for value in w.tolist()]
        [1.0, 2.0]
    """

    _shared = ("tau", "cg_max_iter", "cg_tol", "descent_test")

    def __init__(
        self,
        params: ParamsT,
        lr: float = 1e-3,
        *,
        tau: float = 1e-5,
        cg_max_iter: int = 20,
        cg_tol: float = 1e-5,
        descent_test: Literal["thesis", "reference"] = "thesis",
        process_group: Group = None,
    ) -> None:
        if descent_test not in ("thesis", "reference"):
            raise ValueError(f"descent_test must be 'thesis' or 'reference', not {descent_test!r}")
        defaults = {
            "lr": lr,
            "tau": tau,
            "cg_max_iter": cg_max_iter,
            "cg_tol": cg_tol,
            "descent_test": descent_test,
        }
        super().__init__(params, defaults, process_group)

    def _step(
        self, runner: Runner, ranks: Ranks, groups: list[dict[str, Any]]
    ) -> tuple[float, StepReport]:
        hessian = Hessian(runner, ranks)
        skipped = StepReport(exit_reason=ExitReason.NON_FINITE, skipped=True)
        if not all_finite(hessian.loss, hessian.gradient):
            return hessian.loss, skipped

        settings = groups[0]
        tau = settings["tau"]
        update = torch.zeros_like(hessian.gradient)
        iterations, fallbacks, reasons = 0, 0, set()
        for index in hessian.used:
            span, block = hessian.space.span(index), Space(runner.params, {index: None})
            gradient = hessian.gradient[span]

            def damped(vector: Tensor, block: Space = block) -> Tensor:
                return hessian.matvec(vector, block).add_(vector, alpha=tau)

            solution = conjugate_gradient(
                damped,
                -gradient,
                max_iter=settings["cg_max_iter"],
                tolerance=settings["cg_tol"],
                definite=False,
            )
            slope = float(gradient.dot(solution.x))
            failed = slope > tau if settings["descent_test"] == "thesis" else slope >= -tau
            update[span] = groups[index]["lr"] * (-gradient if failed else solution.x)
            iterations += solution.iterations
            fallbacks += failed
            reasons.add(solution.reason)

        weights = hessian.space.weights().add_(update)
        if not all_finite(weights):
            return hessian.loss, skipped
        hessian.space.assign(weights)
        return hessian.loss, StepReport(
            cg_iterations=iterations,
            exit_reason=min(reasons - {ExitReason.CONVERGED}, default=ExitReason.CONVERGED),
            step_size=float(settings["lr"]),
            fallback_fraction=fallbacks / max(len(hessian.used), 1),
            gradient_norm=float(hessian.gradient.norm()),
            damping=tau,
        )
