"""Curvature from the loop's own forward and backward pass, so that a solve repeats neither."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from newtoncg.optim.curvature.cached import Budget
from newtoncg.optim.curvature.gauss_newton import Lineariser, Part
from newtoncg.optim.curvature.graph import Edge, edges_of, gradient_edges
from newtoncg.optim.curvature.rules import LIVE
from newtoncg.optim.curvature.space import working_dtype
from newtoncg.optim.curvature.taps import UncacheableError
from newtoncg.optim.curvature.trace import Trace, kernels, leaves_of
from newtoncg.optim.devices import Casting
from newtoncg.optim.watching.tape import tensors_in


class LivePasses:
    """Listens to a `Watcher`, and linearises each pass right after its `backward`.

    Attributes:
        parts: One for each pass so far.
        obstacle: Why some pass could not be linearised.
    """

    def __init__(self, params: list[Tensor], linearise: Lineariser, budget: Budget) -> None:
        self.params, self._linearise, self._budget = params, linearise, budget
        self.parts: list[Part] = []
        self.obstacle: str | None = None
        self._restart()

    def wrapped(self, module: nn.Module, call: Callable[..., Any]) -> Callable[..., Any]:
        if module in self._called and not module.training:
            self._restart()  # or an evaluation that keeps its graphs would pile them up here
        self._called.add(module)

        def traced(*args: Any, **kwargs: Any) -> Any:
            with kernels(LIVE), self._trace:
                result = call(*args, **kwargs)
            outputs = (t for t in tensors_in(result) if t.requires_grad and t.ndim)
            self._outputs = next(outputs, self._outputs)
            return result

        return traced

    def function(self, func: Any, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
        return self._trace.__torch_function__(func, (), args, kwargs)

    def backward(self, loss: Tensor) -> None:
        trace, outputs = self._trace, self._outputs
        self._restart()
        trace.loss, trace.outputs = loss, None if trace.loss_calls else outputs
        notes = (partial(_note, trace.deltas, tap.edge) for tap in trace.taps)
        hooks = [t.edge[0].register_prehook(n) for t, n in zip(trace.taps, notes, strict=True)]
        try:
            with trace.replaying():
                roots = gradient_edges(edges_of(loss))
                torch.autograd.backward(roots, [torch.ones_like(loss)], retain_graph=True)
        finally:
            for hook in hooks:
                hook.remove()
        try:
            with torch.no_grad(), Casting(loss.device.type).applied():
                self.parts.append(self._linearise.cached_part(trace, self._budget))
        except (UncacheableError, RuntimeError) as error:  # The step decides what follows.
            self.obstacle = str(error)

    def forget(self) -> None:
        self.parts = []

    def _restart(self) -> None:
        self._trace = Trace(LIVE, leaves_of(self.params), working_dtype(self.params))
        self._called: set[nn.Module] = set()
        self._outputs: Tensor | None = None


def _note(deltas: dict[Edge, Tensor], edge: Edge, gradients: Sequence[Tensor | None]) -> None:
    if (gradient := gradients[edge[1]]) is not None:
        deltas[edge] = gradient
