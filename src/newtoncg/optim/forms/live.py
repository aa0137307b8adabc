"""Curvature from the loop's own forward and backward pass, so that a solve repeats neither."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, MutableMapping, Sequence
from functools import partial
from typing import Any
from weakref import WeakKeyDictionary

import torch
from torch import Tensor, nn

from newtoncg.optim.curvature.cached.cacher import Budget
from newtoncg.optim.curvature.gauss_newton import Lineariser, Part
from newtoncg.optim.curvature.rules import LIVE
from newtoncg.optim.curvature.space import working_dtype
from newtoncg.optim.curvature.tracing.graph import Edge, edges_of, gradient_edges
from newtoncg.optim.curvature.tracing.runner import Runner
from newtoncg.optim.curvature.tracing.taps import UncacheableError
from newtoncg.optim.curvature.tracing.trace import Method, Trace, kernels, leaves_of
from newtoncg.optim.devices import Casting
from newtoncg.optim.forms.scale import unscale
from newtoncg.optim.watching.rerun import repeatable
from newtoncg.optim.watching.tape import Call, Replay, results_in
from newtoncg.optim.watching.watcher import modules_of

# A trace holds its graph, and an evaluation that forgets `no_grad` makes any number of them.
_EVALUATIONS_KEPT = 4


class LivePasses:
    """Listens to a `Watcher`, and linearises each pass right after its `backward`.

    Each call has a trace of its own, since only `backward` shows which of them led to the loss.

    Attributes:
        parts: One for each pass so far, unless some of its traces were gone.
        obstacle: Why some pass could not be linearised.
    """

    def __init__(self, params: list[Tensor], linearise: Lineariser, budget: Budget) -> None:
        self.params, self._linearise, self._budget = params, linearise, budget
        self.parts: list[Part] = []
        self.obstacle: str | None = None
        self._start = partial(Trace, LIVE, leaves_of(params), working_dtype(params), set())
        self._traces: MutableMapping[Call, Trace] = WeakKeyDictionary()
        self._evaluations: deque[Call] = deque()
        self._outputs: deque[tuple[Call, Tensor]] = deque(maxlen=_EVALUATIONS_KEPT)

    def wrapped(
        self, call: Call, module: nn.Module, function: Callable[..., Any]
    ) -> Callable[..., Any]:
        trace = self._trace_of(call)
        if not module.training:
            self._evaluations.append(call)
            if len(self._evaluations) > _EVALUATIONS_KEPT:
                self._traces.pop(self._evaluations.popleft(), None)

        def traced(*args: Any, **kwargs: Any) -> Any:
            with kernels(LIVE), trace:
                result = function(*args, **kwargs)
            if (outputs := _outputs_in(results_in(result))) is not None:
                self._outputs.append((call, outputs))
            return result

        return traced

    def function(self, call: Call, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
        return self._trace_of(call).__torch_function__(call.function, (), args, kwargs)

    def backward(self, loss: Tensor, replay: Replay) -> None:
        traces = [self._traces.pop(call) for call in replay.calls if call in self._traces]
        if len(traces) < len(replay.calls):
            loss.backward()
            return
        trace = self._start()
        for each in traces:
            trace.extend(each)
        outputs = next((z for call, z in reversed(self._outputs) if call in replay.calls), None)
        self._outputs.clear()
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
                unscale(trace)
                self.parts.append(self._linearise.cached_part(trace, self._budget))
        except (UncacheableError, RuntimeError) as error:  # The step decides what follows.
            self.obstacle = str(error)

    def forget(self) -> None:
        self.parts, self.obstacle = [], None

    def _trace_of(self, call: Call) -> Trace:
        trace = self._traces[call] = self._start()
        for source in call.sources:
            if earlier := self._traces.get(source.call):
                trace.lookups |= earlier.lookups
        return trace


class Replays(Runner):
    """Runs a loop's passes again, where they gave no curvature as they ran."""

    def __init__(self, params: list[Tensor], replays: Sequence[Replay]) -> None:
        self._outputs: list[Tensor] = []
        see, device = partial(_see, self._outputs), params[0].device
        super().__init__(
            params, [repeatable(partial(r, see), device, modules_of(r)) for r in replays]
        )

    def run(self, method: Method) -> Iterator[Trace]:
        for trace in super().run(method):
            if self._outputs and not trace.loss_calls:
                trace.outputs = self._outputs[-1]
            self._outputs.clear()
            unscale(trace)
            yield trace


def _see(found: list[Tensor], call: Call, results: list[Tensor]) -> None:
    if call.owner.module is not None and (outputs := _outputs_in(results)) is not None:
        found.append(outputs)


def _outputs_in(results: Iterable[Tensor]) -> Tensor | None:
    """What a loss other than the stock ones is taken to be computed from."""
    return next((tensor for tensor in results if tensor.requires_grad and tensor.ndim), None)


def _note(deltas: dict[Edge, Tensor], edge: Edge, gradients: Sequence[Tensor | None]) -> None:
    if (gradient := gradients[edge[1]]) is not None:
        deltas[edge] = gradient
