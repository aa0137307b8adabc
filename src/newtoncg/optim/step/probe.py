"""Measuring how sensitive the model is to a step, by trying the last direction on a new batch.

That batch had no part in the direction. One that shaped it would mislead, since a large model can
fit any minibatch. A probe needs no derivative and no rule for any layer, and leaves no mark.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager

import torch
from torch import Tensor

from newtoncg.optim import internals
from newtoncg.optim.ranks import Ranks
from newtoncg.optim.step.constants import CONSTANTS
from newtoncg.optim.step.direction import size_of
from newtoncg.optim.step.entries import Entry, is_sharded, whole
from newtoncg.optim.step.metric import Bundle, Intake
from newtoncg.optim.step.progress import Progress
from newtoncg.optim.step.response import response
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
) -> None:
    """Bring up to date what `progress` and the entries' states know of the model."""
    before = [Pass(replay) for replay in replays]
    if any("head" not in entry.state for entry in entries):
        _check_repeatable(replays, before, ranks)
        progress.sensitivity, progress.effort.since = Sensitivity(), progress.steps
    if progress.longest_side is None:
        progress.longest_side = _longest_side(entries, ranks.total(sum(p.work for p in before))[0])
    set_paces(entries)
    has_head = _mark_head(entries, before, ranks)

    known = progress.sensitivity
    for _ in range(_TRIALS):
        tried = known.sizes()
        with _moved(entries, bundles(), intake, tried):
            after = [Pass(replay) for replay in replays]
        seen = response(list(zip(before, after, strict=True)), ranks, has_head)
        alone = Sensitivity().after(tried, seen)
        if not torch.tensor([seen.head, seen.body]).isfinite().all():
            known = _sensitivity_for(Sizes(tried.head / 100, tried.body / 100))
        elif (alone.body or alone.head) and _overshot(tried, alone.sizes()):
            known = alone
        else:
            known = known.after(tried, seen)
            break
    progress.sensitivity = known

    own = max((each.recurrence for each in before), default=0.0)
    progress.effort.probed(progress.steps, max(row[0] for row in ranks.each(own)))


def _overshot(tried: Sizes, wanted: Sizes) -> bool:
    return any(size > _OVERSHOOT * right for size, right in zip(tried, wanted, strict=True))


def _sensitivity_for(sizes: Sizes) -> Sensitivity:
    head, body = CONSTANTS.head_divergence**0.5, CONSTANTS.divergence**0.5
    return Sensitivity(head=head / sizes.head, body=body / sizes.body)


@contextmanager
def _moved(
    entries: Sequence[Entry], bundles: Iterable[Bundle], intake: Intake, sizes: Sizes
) -> Iterator[None]:
    def kept(entry: Entry) -> Tensor:
        return entry.param.clone() if entry.rows is None else entry.read(entry.param)

    weights = [kept(entry) for entry in entries]
    try:
        for bundle in bundles:
            own, moves = bundle.recall(intake)
            move_(own, moves, [size_of(entry, sizes) for entry in own])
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


def _check_repeatable(
    replays: Sequence[Callable[[], Tensor]], before: list[Pass], ranks: Ranks
) -> None:
    """Noise between two passes would be read as sensitivity, and shrink the steps to nothing."""
    noise = response([(old, Pass(r)) for old, r in zip(before, replays, strict=True)], ranks, False)
    if noise.body**2 > CONSTANTS.divergence / 4 or noise.features > CONSTANTS.feature_change / 2:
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
    if any(map(is_sharded, weights)):
        norms = [whole(torch.linalg.vector_norm(weight)) for weight in weights]
    else:
        norms = list(internals.foreach_norm(weights))
    lengths = torch.stack(
        [norm.to(torch.promote_types(norm.dtype, torch.float32)) for norm in norms]
    )
    for entry, weight, length in zip(entries, weights, lengths.tolist(), strict=True):
        ratio = max(length / max(weight.numel(), 1) ** 0.5 / CONSTANTS.small_weight, 1.0)
        power = 1.0 if entry.state.get("table") else 0.5 if weight.ndim > 1 else 0.0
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
