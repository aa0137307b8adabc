"""The one-line form: the user's loop makes `.grad`, and is watched in the steps that need more."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch
from torch import Tensor, nn

from newtoncg.optim import internals
from newtoncg.optim.curvature.gauss_newton import GaussNewton, Given, Lineariser, NotCachedError
from newtoncg.optim.curvature.tracing.runner import Runner, check_params
from newtoncg.optim.forms.live import LivePasses, Replays
from newtoncg.optim.forms.solving import (
    budget_of,
    entries_in,
    give_up_solving,
    refuse_negative,
)
from newtoncg.optim.ranks import Ranks
from newtoncg.optim.step.batch import Batch
from newtoncg.optim.step.entries import Entry, State, is_sharded, whole
from newtoncg.optim.step.progress import Progress
from newtoncg.optim.watching.rerun import repeatable
from newtoncg.optim.watching.watcher import Watcher, modules_of

Groups = Mapping[Tensor, dict[str, Any]]

_UNSEEN_STEPS = 3


class Loop:
    """The optimizer's side of a loop that trains `model`."""

    def __init__(self, model: nn.Module) -> None:
        if isinstance(model, nn.DataParallel) and len(model.device_ids) > 1:
            raise ValueError("nn.DataParallel is not supported; use DistributedDataParallel")
        self.model = model
        self._watcher = Watcher(model)
        self._live: LivePasses | None = None
        self._watching = False
        self._unseen = 0

    def prepare(
        self, groups: Groups, settings: dict[str, Any], progress: Progress, linearise: Lineariser
    ) -> None:
        """Watch the next step's passes, if it will need them."""
        params, planner, asked = list(groups), progress.planner, settings["cg_max_iter"]
        solving = planner.will_solve(asked)
        self._watching = bool(params) and (solving or planner.will_probe(progress.steps, asked))
        self._live = None
        if solving and planner.path(settings) != "autodiff" and not any(map(is_sharded, params)):
            self._live = LivePasses(params, linearise, budget_of(settings, planner))
        if self._watching:
            self._watcher.start(params, self._live)
        else:
            self._watcher.stop()

    def forget(self) -> None:
        self._watcher.forget()

    def batch(
        self,
        groups: Groups,
        states: Mapping[Tensor, State],
        ranks: Ranks,
        progress: Progress,
        linearise: Lineariser,
    ) -> Batch:
        """Collect the gradients, and what was seen of the passes that made them."""
        entries = [self._entry(p, g, states[p]) for p, g in groups.items() if p.grad is not None]
        if not (self._watching and entries):
            return Batch(entries, ranks)
        params, device = list(groups), entries[0].param.device
        check_params(params)
        replays = [repeatable(r, device, modules_of(r)) for r in self._watcher.replays]
        if not min(row[0] for row in ranks.each(len(replays))):
            self._note_unseen()
            return Batch(entries, ranks)
        self._unseen = 0
        settings, planner = entries[0].group, progress.planner
        planner.barred |= any(map(is_sharded, params))
        if not planner.will_solve(settings["cg_max_iter"]):
            return Batch(entries, ranks, replays)

        given = _given(params, entries)
        runner = Replays(params, self._watcher.replays)
        system = self._system(runner, ranks, settings, progress, linearise, given)
        if system:
            sparse = {i for i, p in enumerate(params) if p.grad is not None and p.grad.is_sparse}
            entries = entries_in(
                system.space, system.gradient, list(groups.values()), states, sparse
            )
        return Batch(entries, ranks, replays, system)

    def _entry(self, param: Tensor, group: dict[str, Any], state: State) -> Entry:
        gradient = param.grad
        assert gradient is not None
        if gradient.is_sparse:
            state["table"], gradient = True, gradient.coalesce()
            return Entry(param, group, state, gradient.values(), gradient.indices()[0], True)
        if "table" not in state:  # One that is read in full, or tied to a layer, is a matrix.
            tables = (m for m in self.model.modules() if isinstance(m, _TABLES))
            looked_up = any(table.weight is param for table in tables)
            state["table"] = looked_up and bool((whole(gradient) == 0).all(1).any())
        return Entry(param, group, state, gradient)

    def _system(
        self,
        runner: Runner,
        ranks: Ranks,
        settings: dict[str, Any],
        progress: Progress,
        linearise: Lineariser,
        given: Given,
    ) -> GaussNewton | None:
        """Where the live passes gave no curvature, `runner` replays them."""
        live, planner, asked = self._live, progress.planner, settings["cg_max_iter"]
        same = live and list(map(id, live.params)) == list(map(id, runner.params))
        usable = live and same and not live.obstacle and len(live.parts) == len(runner.closures)
        path = planner.path(settings)
        try:
            if live and not ranks.total(not usable)[0]:
                system = GaussNewton(runner.params, live.parts, ranks, "cached", given)
            elif not asked and ranks.total(bool(live and live.obstacle))[0]:
                raise NotCachedError((live and live.obstacle) or "another rank's batch has none")
            else:
                system = linearise(runner, ranks, path, budget_of(settings, planner), given)
            refuse_negative(system)
        except (RuntimeError, ValueError) as error:
            if asked:
                raise
            give_up_solving(planner, getattr(error, "cause", error))
            return None
        planner.autodiff |= system.path != "cached" and path == "auto"
        return system

    def _note_unseen(self) -> None:
        self._watcher.look_harder()
        self._unseen += 1
        if self._unseen >= _UNSEEN_STEPS:
            raise RuntimeError(
                f"NewtonCG saw no backward() through {type(self.model).__name__} in "
                f"{self._unseen} steps, so it cannot size them. Give it the model that computes "
                "the loss, call that as model(...), and call backward() on the loss itself"
            )


_TABLES = (nn.Embedding, nn.EmbeddingBag)


def _given(params: list[Tensor], entries: list[Entry]) -> Given:
    """A solve works on the rows of a table that have a gradient."""
    indices, given = {id(param): index for index, param in enumerate(params)}, []
    for entry in entries:
        rows, gradient = entry.rows, entry.gradient
        if rows is None and entry.state["table"]:
            rows = gradient.any(1).nonzero().flatten()
            gradient = gradient[rows]
        given.append(((indices[id(entry.param)], rows), gradient))
    return given


def run_closure(closure: Callable[[], Any], params: Sequence[Tensor]) -> tuple[Any, bool]:
    """Run a closure once. If it only returns its loss, backpropagate that, and say so."""

    def marks() -> list[Any]:
        return [p.grad is not None and (id(p.grad), internals.version_of(p.grad)) for p in params]

    before, held = marks(), [param.grad for param in params]  # held, so that no `id` is reused
    with torch.enable_grad():
        result = closure()
        loss = result[0] if isinstance(result, tuple) else result
        untouched = marks() == before or all(param.grad is None for param in params)
        if not (untouched and isinstance(loss, Tensor) and loss.requires_grad):
            return result, False
        del held
        for param in params:
            param.grad = None
        loss.backward()
    return loss.detach(), True


def model_of_trainer() -> nn.Module | None:
    """The model of a Hugging Face `Trainer` that is building this optimizer.

    Given `optimizer_cls_and_kwargs`, it hands over the parameters alone.
    """
    frame = inspect.currentframe()
    while frame := frame and frame.f_back:
        if frame.f_code.co_name == "create_optimizer":
            names = frame.f_locals
            model = names.get("opt_model", getattr(names.get("self"), "model", None))
            if isinstance(model, nn.Module):
                return model
    return None
