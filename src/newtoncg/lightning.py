"""The piece that lets Lightning's `Trainer.fit` run the optimizers that need a closure.

`NewtonCG(model)` does not, and runs under Lightning as any other optimizer does.
"""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

from torch import Tensor

from newtoncg.optim.base import SecondOrderOptimizer

__all__ = ["NewtonCGMixin"]


class _NoLossError(Exception):
    """`training_step` returned None, which asks to skip the batch."""


class NewtonCGMixin:
    """List this before `LightningModule`: `class Model(NewtonCGMixin, LightningModule)`.

    Lightning's closure calls `backward` and returns a detached loss. With this class it hands
    the loss itself to the optimizer. Under any other optimizer, nothing changes.

    Attributes:
        loss_outputs: For a loss other than the stock ones, set this in `training_step` to the
            model outputs that the loss was computed from.
    """

    loss_outputs: Tensor | None = None
    trainer: Any
    _losses: list[Tensor]

    def backward(self, loss: Tensor, *args: Any, **kwargs: Any) -> None:
        if not self._second_order():
            super().backward(loss, *args, **kwargs)  # type: ignore[misc]
        elif self.trainer.accumulate_grad_batches > 1 or self.trainer.gradient_clip_val:
            raise ValueError(
                "Newton-CG does not read .grad, so accumulate_grad_batches would drop batches and "
                "gradient_clip_val would do nothing; remove them, or use NewtonCG(model)"
            )
        else:
            self._losses.append(loss)

    def optimizer_step(
        self, epoch: int, batch_idx: int, optimizer: Any, optimizer_closure: Callable[[], Any]
    ) -> None:
        if not self._second_order():
            super().optimizer_step(epoch, batch_idx, optimizer, optimizer_closure)  # type: ignore[misc]
            return
        if getattr(self.trainer.precision_plugin, "scaler", None):
            raise ValueError("a gradient scaler takes no closures; use precision='bf16-mixed'")

        def closure() -> Tensor | tuple[Tensor, Tensor]:
            self._losses = []
            optimizer_closure()
            if not self._losses:
                raise _NoLossError
            outputs, self.loss_outputs = self.loss_outputs, None
            return self._losses.pop() if outputs is None else (self._losses.pop(), outputs)

        with suppress(_NoLossError):
            optimizer.step(closure=closure)

    def _second_order(self) -> bool:
        """Given the model, `NewtonCG` takes Lightning's own closure."""
        return any(
            isinstance(each, SecondOrderOptimizer) and getattr(each, "_model", None) is None
            for each in self.trainer.optimizers
        )
