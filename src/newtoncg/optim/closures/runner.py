"""Running a step's closures under a trace, and checking what they return."""

from collections.abc import Callable, Iterator, Sequence

import torch
from torch import Tensor

from newtoncg.optim.closures.space import working_dtype
from newtoncg.optim.closures.trace import Leaf, Method, Trace, kernels, restore
from newtoncg.optim.devices import Generators, autocast_dtype, casting

Closure = Callable[[], Tensor | tuple[Tensor, Tensor]]


class Runner:
    """Runs a step's closures, as often as needed, with the effect of running them once."""

    def __init__(self, params: list[Tensor], closures: Sequence[Closure]) -> None:
        check_params(params)
        if any(type(param).__name__ == "DTensor" for param in params):
            raise ValueError("sharded parameters need backward(), then NewtonCG's step()")
        self.params = params
        self.closures = closures
        self.device = params[0].device
        self.dtype = working_dtype(params)
        self._whole = {id(param): Leaf(index, None, param) for index, param in enumerate(params)}
        self._statistics: list[list[tuple[Tensor, Tensor]]] = []
        self._generators, self._cast_to = Generators(self.device), autocast_dtype(self.device)

    def run(self, method: Method) -> Iterator[Trace]:
        """Trace each closure in turn, with the dropout masks of the first run."""
        self.restore_statistics()
        self._generators.restore()
        for closure in self.closures:
            trace = Trace(method, self._whole, self.dtype)
            self._statistics.append(trace.statistics)
            torch.clear_autocast_cache()
            with casting(self.device, self._cast_to), torch.enable_grad(), kernels(method), trace:
                result = closure()
            trace.loss, trace.outputs = unpack(result)
            yield trace

    @property
    def has_statistics(self) -> bool:
        return any(self._statistics)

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


def unpack(result: object) -> tuple[Tensor, Tensor | None]:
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
