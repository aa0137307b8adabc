"""Running a step's closures under a trace, and checking what they return."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import nullcontext

import torch
from torch import Tensor

from newtoncg.optim.curvature.space import working_dtype
from newtoncg.optim.curvature.tracing.trace import Method, Trace, kernels, leaves_of, restore
from newtoncg.optim.devices import Casting, Generators
from newtoncg.optim.watching.tape import Recorder, Replay, Tape

Closure = Callable[[], Tensor | tuple[Tensor, Tensor]]


class Runner:
    """Runs a step's closures, as often as needed, with the effect of running them once."""

    def __init__(self, params: list[Tensor], closures: Sequence[Closure]) -> None:
        check_params(params)
        if any(type(param).__name__ == "DTensor" for param in params):
            raise ValueError(
                "sharded parameters have no curvature products; use NewtonCG(model) with "
                "backward() and step(), and leave cg_max_iter unset"
            )
        self.params = params
        self.closures = closures
        self.device = params[0].device
        self.dtype = working_dtype(params)
        self.sparse: set[int] = set()
        self._whole = leaves_of(params)
        self._statistics: list[list[tuple[Tensor, Tensor]]] = []
        self._generators, self._casting = Generators(self.device), Casting.now(self.device)
        self.recording = False
        # While recording: for each closure, a way to compute its loss again.
        self.replays: list[Callable[[], Tensor]] = []

    def run(self, method: Method) -> Iterator[Trace]:
        """Trace each closure in turn, with the dropout masks of the first run."""
        self.restore_statistics()
        self._generators.restore()
        self.replays = []
        for closure in self.closures:
            trace = Trace(method, self._whole, self.dtype, self.sparse)
            self._statistics.append(trace.statistics)
            torch.clear_autocast_cache()
            tape = Tape(self.device)
            recorder = Recorder(tape) if self.recording else nullcontext()
            with self._casting.applied(), torch.enable_grad(), kernels(method), trace, recorder:
                result = closure()
            trace.loss, trace.outputs = _unpack(result)
            if self.recording and trace.weight:
                self.replays.append(self._replay(tape.replay_of(trace.loss), closure, method))
            yield trace

    def _replay(
        self, recorded: Replay | None, closure: Closure, method: Method
    ) -> Callable[[], Tensor]:
        """The closure runs again only if some of its work was hidden, as TorchScript's is."""
        if recorded and all(call.whole for call in recorded.calls):
            return recorded

        def rerun() -> Tensor:
            trace = Trace(method, self._whole, self.dtype)
            with self._casting.applied(), trace.replaying():
                result = closure()
            return result if isinstance(result, Tensor) else result[0]

        return rerun

    def restore_statistics(self) -> None:
        """Put BatchNorm's running statistics back as they were before the step."""
        while self._statistics:
            restore(self._statistics.pop())


def check_params(params: list[Tensor]) -> None:
    if not params:
        raise ValueError("every parameter is frozen; set requires_grad on those to train")
    if len({param.device for param in params}) > 1:
        raise ValueError("the parameters lie on several devices; move the model to one")
    if any(param.is_complex() for param in params):
        raise ValueError("complex parameters are not supported; store them with view_as_real")


def _unpack(result: object) -> tuple[Tensor, Tensor | None]:
    match result:
        case Tensor():
            loss, outputs = result, None
        case (Tensor() as loss, Tensor() as outputs):
            pass
        case _:
            raise TypeError(
                "the closure must return the loss as a tensor, or two tensors (loss, outputs), "
                f"not {type(result).__name__}"
            )
    if loss.numel() != 1:
        raise ValueError(
            f"the closure returned a loss of shape {tuple(loss.shape)}; return its mean"
        )
    if not loss.requires_grad and loss.isfinite():
        raise RuntimeError(
            "the loss does not depend on any trainable parameter; compute it inside the closure, "
            "with no detach(), item() or no_grad()"
        )
    return loss, outputs
