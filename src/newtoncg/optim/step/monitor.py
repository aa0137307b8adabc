"""What the steps say of themselves, without making one wait for the device."""

import math
import warnings
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from statistics import fmean
from typing import Any

import torch
from torch import Tensor

from newtoncg.optim.devices import Mailbox
from newtoncg.optim.report import ExitReason, StepReport
from newtoncg.optim.step import sizes
from newtoncg.optim.step.entries import Entry
from newtoncg.optim.step.update import Scaling

_SKIPS = 10


class Monitor:
    def __init__(self) -> None:
        self._mailbox = Mailbox()
        self._report: StepReport | None = None
        self._norm: Tensor | None = None
        self._factors: dict[str, float] = {}
        self._warned = False

    def note(
        self,
        report: StepReport,
        entries: Sequence[Entry],
        scaling: Scaling,
        run: dict[str, Any],
        annealing: float,
    ) -> None:
        """Write each group's `step_size`. On an accelerator its factors may be a step old."""
        factors = sizes.factors(run)
        skipped, *values = self._mailbox.exchange(torch.stack([run["skipped"], *factors.values()]))
        self._factors = {k: v * annealing for k, v in zip(factors, values, strict=True)}
        by_group = defaultdict(list)
        for entry in entries:
            by_group[id(entry.group)].append(entry)
        for own in by_group.values():
            steps = (self._step_size(entry.state, entry.group) for entry in own)
            own[0].group["step_size"] = report.step_size * float(own[0].group["lr"]) or fmean(steps)
        self._report = replace(report, step_size=entries[0].group["step_size"])
        self._norm = scaling.norm
        self._count(skipped)

    def skip(self, run: dict[str, Any], reason: ExitReason) -> None:
        self._report, self._norm = StepReport(exit_reason=reason, skipped=True), None
        run["skipped"] = run["skipped"] + 1
        self._count(float(run["skipped"]))

    def report(self) -> StepReport | None:
        if self._report is None or self._norm is None:
            return self._report
        if math.isfinite(norm := float(self._norm)):
            return replace(self._report, gradient_norm=norm)
        return StepReport(exit_reason=ExitReason.NON_FINITE, path=self._report.path, skipped=True)

    def table(
        self, states: Mapping[Tensor, dict[str, Any]], groups: Mapping[Tensor, dict[str, Any]]
    ) -> str:
        kinds = defaultdict(list)
        for param, state in states.items():
            kinds[state["role"], "yes" if state["pretrained"] else "no"].append(param)
        rows: list[tuple[str, ...]] = [("role", "pretrained", "tensors", "weights", "step size")]
        for kind, params in sorted(kinds.items()):
            steps = [self._step_size(states[p], groups[p]) for p in params if states[p].get("size")]
            counts = len(params), sum(param.numel() for param in params)
            rows.append(
                (*kind, *(f"{n:,}" for n in counts), f"{fmean(steps):.2g}" if steps else "-")
            )
        return "\n".join("{:<11}{:<11}{:>7}{:>16}{:>11}".format(*row) for row in rows)

    def _step_size(self, state: dict[str, Any], group: dict[str, Any]) -> float:
        return (
            float(group["lr"]) * sizes.present(state) * self._factors.get(sizes.control(state), 1.0)
        )

    def _count(self, skipped: float) -> None:
        if skipped >= _SKIPS and not self._warned:
            warnings.warn(
                f"NewtonCG has skipped {skipped:.0f} steps in a row, since the gradient was NaN, "
                "infinite or missing, so the model is not learning. Look for NaN in the data, a "
                "batch with no targets, float16 overflow, or a zero_grad() after backward().",
                stacklevel=2,
            )
        self._warned = skipped >= _SKIPS
