"""Measuring how sensitive the model is to a step, by trying the last direction on a new batch.

That batch had no part in the direction. One that shaped it would mislead, since a large model can
fit any minibatch. A probe needs no derivative and no rule for any layer, and leaves no mark.
"""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

import torch
from torch import Tensor

from newtoncg.optim import internals
from newtoncg.optim.ranks import Ranks
from newtoncg.optim.step.constants import CONSTANTS
from newtoncg.optim.step.direction import size_of
from newtoncg.optim.step.entries import Entry, is_sharded, root_mean_squares
from newtoncg.optim.step.intake import Intake
from newtoncg.optim.step.metric import Bundle
from newtoncg.optim.step.progress import Progress
from newtoncg.optim.step.response import mean_term, response
from newtoncg.optim.step.size import Sensitivity, Sizes
from newtoncg.optim.step.stack import basis_work
from newtoncg.optim.step.terms import Pass
from newtoncg.optim.step.update import move_

_TRIALS = 5
_OVERSHOOT = 4  # A trial this many times too long says little of shorter ones.


def probe(
    replays: Sequence[Callable[[], Tensor]],
    entries: Sequence[Entry],
    bundles: Callable[[], Iterable[Bundle]],
    intake: Intake,
    ranks: Ranks,
    progress: Progress,
) -> bool:
    """Bring up to date what `progress` and the entries' states know of the model.

    Return whether the gradient still holds, which it does unless the head had to be shrunk.
    """
    before = [Pass(replay) for replay in replays]
    if any("head" not in entry.state for entry in entries):
        _check_repeatable(replays, before, ranks)
        progress.sensitivity, progress.effort.since = Sensitivity(), progress.steps
    if progress.longest_side is None:
        progress.longest_side = _longest_side(entries, ranks.total(sum(p.work for p in before))[0])
    set_paces(entries)
    has_head = _mark_head(entries, before, ranks)

    if has_head and not progress.steps and _shrink_head(replays, entries, before, ranks):
        return False

    paces = [entry.state["pace"] for entry in entries if entry.state["head"]]
    nats = ranks.total(any(each.nats for each in before))[0]
    limit = {"longest_head": CONSTANTS.longest * max(paces) if paces and nats else None}
    known = progress.sensitivity
    for _ in range(_TRIALS):
        tried = replace(known, **limit).sizes()
        with (
            internals.versions_kept([entry.param for entry in entries]),
            _moved(entries, bundles(), intake, tried),
        ):
            after = [Pass(replay) for replay in replays]
        seen = response(list(zip(before, after, strict=True)), ranks, has_head)
        alone = Sensitivity().after(tried, seen)
        if not math.isfinite(seen.head + seen.body):
            known = _sensitivity_for(Sizes(tried.head / 100, tried.body / 100))
        elif (alone.body or alone.head) and _overshot(tried, alone.sizes()):
            known = alone
        else:
            settled = progress.steps - progress.effort.since > CONSTANTS.unsettled_steps
            known = known.after(tried, seen, kept=0.5 if settled else 0.0)
            break
    progress.sensitivity = replace(known, **limit)

    own = max((each.recurrence for each in before), default=0.0)
    progress.effort.probed(progress.steps, max(row[0] for row in ranks.each(own)))
    return True


def _shrink_head(
    replays: Sequence[Callable[[], Tensor]],
    entries: Sequence[Entry],
    before: list[Pass],
    ranks: Ranks,
) -> bool:
    """Divide a new head by ten for as long as that cuts the loss to a quarter.

    If the targets are far smaller than its first outputs, the smallest move of the body upsets
    the predictions, and no features are learned. A head that is too small simply grows.
    """
    head = _unseen([entry for entry in entries if entry.state["head"]])
    frozen = any(not float(e.group.get("initial_lr", e.group["lr"])) for e in head)
    if frozen or ranks.total(any(each.nats for each in before))[0]:
        return False
    loss, shrunk = mean_term(before, ranks), False
    while True:
        weights = [entry.param.clone() for entry in head]
        for entry in head:
            entry.param.div_(10)
        torch.clear_autocast_cache()
        smaller = mean_term([Pass(replay) for replay in replays], ranks)
        if not 0 < smaller < loss / 4:
            for entry, values in zip(head, weights, strict=True):
                entry.param.copy_(values)
            torch.clear_autocast_cache()
            return shrunk
        loss, shrunk = smaller, True


def _overshot(tried: Sizes, wanted: Sizes) -> bool:
    return any(size > _OVERSHOOT * right for size, right in zip(tried, wanted, strict=True))


def _sensitivity_for(sizes: Sizes) -> Sensitivity:
    return Sensitivity(CONSTANTS.head_change / sizes.head, CONSTANTS.body_change / sizes.body)


@contextmanager
def _moved(
    entries: Sequence[Entry], bundles: Iterable[Bundle], intake: Intake, sizes: Sizes
) -> Iterator[None]:
    def kept(entry: Entry) -> Tensor:
        return entry.param.clone() if entry.rows is None else entry.read(entry.param)

    entries = _unseen(entries)
    weights = [kept(entry) for entry in entries]
    try:
        for bundle in bundles:
            own, moves = bundle.recall(intake)
            move_(_unseen(own), moves, [size_of(entry, sizes) for entry in own])
            del moves
        torch.clear_autocast_cache()
        yield
    finally:
        for entry, values in zip(entries, weights, strict=True):
            if entry.rows is None:
                entry.param.copy_(values)
            else:
                entry.write(entry.param, values)
        torch.clear_autocast_cache()


def _unseen(entries: Sequence[Entry]) -> list[Entry]:
    """Changes to these escape autograd, which may still hold the weights in a graph."""
    return [replace(entry, param=entry.param.data) for entry in entries]


def _check_repeatable(
    replays: Sequence[Callable[[], Tensor]], before: list[Pass], ranks: Ranks
) -> None:
    """Noise between two passes would be read as sensitivity, and shrink the steps to nothing."""
    noise = response([(old, Pass(r)) for old, r in zip(before, replays, strict=True)], ranks, False)
    if noise.body > CONSTANTS.body_change / 2 or noise.features > CONSTANTS.feature_change / 2:
        raise RuntimeError(
            "the model's forward pass does not repeat, so NewtonCG cannot measure what a step "
            "does; draw random numbers from PyTorch's, Python's or NumPy's global generator, and "
            "keep what changes between passes in buffers or plain attributes"
        )


def _longest_side(entries: Sequence[Entry], forward_work: float) -> int:
    shapes = [entry.param.shape for entry in entries if not entry.state.get("table")]
    affordable = CONSTANTS.basis_share * 3 * forward_work
    fitting = (n for n in CONSTANTS.sides if sum(basis_work(s, n) for s in shapes) <= affordable)
    return next(fitting, CONSTANTS.sides[-1])


def set_paces(entries: Sequence[Entry]) -> None:
    """Larger weights take longer steps.

    A table's row acts alone, so it learns alike at any scale. A matrix adds up the changes of its
    columns, and if its steps grew in proportion it would grow without end.
    """
    weights = [e.param if e.rows is None else e.read(e.param) for e in entries]
    for entry, size in zip(entries, root_mean_squares(weights), strict=True):
        ratio = max(size / CONSTANTS.small_weight, 1.0)
        power = 1.0 if entry.state.get("table") else 0.5 if entry.param.ndim > 1 else 0.0
        entry.state["pace"] = ratio**power


def _mark_head(entries: Sequence[Entry], passes: list[Pass], ranks: Ranks) -> bool:
    """Mark the last linear layer, unless its weights are also a table, and say if it trains."""
    head: set[int] = set()
    for each in passes:
        if each.last and id(each.last.params[0]) not in each.tables:
            head |= {id(_own(param, entries)) for param in each.last.params if param.requires_grad}
    votes = ranks.total(*(id(entry.param) in head for entry in entries))
    for entry, vote in zip(entries, votes, strict=True):
        entry.state["head"] = bool(vote)
    return any(votes)


def _own(used: Tensor, entries: Sequence[Entry]) -> Tensor:
    """A sharded model computes with whole copies of its parameters, so those go by their shape."""
    params = (entry.param for entry in reversed(entries))
    return next((p for p in params if is_sharded(p) and p.shape == used.shape), used)
