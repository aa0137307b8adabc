"""Measuring how sensitive the model is to a step, by trying the last direction on a new batch.

That batch had no part in the direction. One that shaped it would mislead, since a large model can
fit any minibatch. A probe needs no derivative and no rule for any layer, and leaves no mark.
"""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cache

import torch
from torch import Tensor

from newtoncg.optim.ranks import Ranks
from newtoncg.optim.step.batch import Batch
from newtoncg.optim.step.constants import CONSTANTS
from newtoncg.optim.step.direction import size_of
from newtoncg.optim.step.entries import Entry
from newtoncg.optim.step.intake import Intake
from newtoncg.optim.step.metric import Bundle
from newtoncg.optim.step.probing.origin import Survey, caution
from newtoncg.optim.step.probing.response import mean_term, response
from newtoncg.optim.step.probing.roles import longest_side, mark_head, set_paces
from newtoncg.optim.step.probing.terms import Pass
from newtoncg.optim.step.progress import Progress
from newtoncg.optim.step.size import Response, Sensitivity, Sizes
from newtoncg.optim.step.update import move_

_TRIALS = 5
_BATCHES = 3  # They vary in length, so the smallest of these decides what is affordable.
_POWERS = 12
_HEAD_NOISE = 2  # A head at its targets' scale has at most this many times the loss of none.
_FAR = 4


def probe_if_due(
    batch: Batch,
    bundles: Callable[[], Iterable[Bundle]],
    intake: Intake,
    progress: Progress,
    asked: int | None,
) -> bool:
    """Bring up to date what `progress` and the entries' states know of the model.

    Return whether the gradient still holds, which it does unless the head was rescaled.
    """
    replays, entries, ranks = batch.replays, batch.entries, batch.ranks
    if not (progress.planner.will_probe(progress.steps, asked) and ranks.total(len(replays))[0]):
        if any("head" not in entry.state for entry in entries):
            progress.planner.next_probe = progress.steps
            if not progress.steps:  # Compiled code hid the pass, so this step is a short guess.
                set_paces(entries)
        return True

    young = progress.pretrained is None and progress.steps <= CONSTANTS.unsettled_steps
    survey = Survey() if young else None
    before = [Pass(replay, survey) for replay in replays]
    if survey is not None:
        progress.pretrained = ranks.total(survey.balance)[0] > 0
    if any("head" not in entry.state for entry in entries):
        _check_repeatable(replays, before, ranks)
        progress.sensitivity, progress.planner.since = Sensitivity(), progress.steps
    if progress.longest_side is None:
        progress.work += ranks.total(sum(each.work for each in before))
        if len(progress.work) == _BATCHES:
            progress.longest_side = longest_side(entries, min(progress.work))
    set_paces(entries)
    has_head = mark_head(entries, before, ranks)
    if has_head and not progress.steps and not ranks.total(any(each.nats for each in before))[0]:
        power = _rescale_head(replays, entries, before, ranks)
        progress.head_share = CONSTANTS.head_share * 10.0**power
        if power:
            trial = CONSTANTS.first_trial
            progress.sensitivity = _sensitivity_for(Sizes(trial * 10.0**power, trial))
            progress.steps += 1
            return False

    progress.sensitivity = _measure(batch, before, bundles, intake, progress)
    own = max((each.recurrence for each in before), default=0.0)
    progress.planner.probed(progress.steps, max(row[0] for row in ranks.each(own)))
    return True


def _measure(
    batch: Batch,
    before: list[Pass],
    bundles: Callable[[], Iterable[Bundle]],
    intake: Intake,
    progress: Progress,
) -> Sensitivity:
    """Try a step of the present size, and again while that proves far from the right one."""
    replays, entries, ranks = batch.replays, batch.entries, batch.ranks
    has_head = any(entry.state["head"] for entry in entries)
    has_body = not all(entry.state["head"] for entry in entries)
    nats, coarse = ranks.total(any(p.nats for p in before), any(p.coarse for p in before))
    limit = {"longest_head": CONSTANTS.longest_head if has_head and has_body and nats else None}
    fading = max((1 + progress.steps / CONSTANTS.fading_steps) ** -0.5, CONSTANTS.least_fading)
    care = caution(mean_term(before, ranks) if nats else None) if progress.pretrained else 1.0
    known = progress.sensitivity
    for _ in range(_TRIALS):
        tried = replace(known, **limit).sizes()
        with _moved(entries, bundles(), intake, tried):
            after = [Pass(replay) for replay in replays]
        seen = response(list(zip(before, after, strict=True)), ranks, has_head)
        seen = Response(seen.head / fading, seen.body / min(fading, care), seen.features / care)
        alone = replace(Sensitivity().after(tried, seen), **limit)
        if not math.isfinite(seen.head + seen.body):
            known = _sensitivity_for(Sizes(tried.head / 100, tried.body / 100))
        elif (alone.body or alone.head) and _misleads(tried, alone.sizes(), bool(coarse)):
            known = alone
        else:
            settled = progress.steps - progress.planner.since > CONSTANTS.unsettled_steps
            known = known.after(tried, seen, kept=0.5 if settled else 0.0)
            break
    return replace(known, **limit)


def _rescale_head(
    replays: Sequence[Callable[[], Tensor]],
    entries: Sequence[Entry],
    before: list[Pass],
    ranks: Ranks,
) -> int:
    """Bring a new head to the scale of its targets, by a power of ten, and return that power.

    Behind a head that is far too large, the body can hardly move. Behind one far too small, it
    saturates to make up for it. A trained head stays.
    """
    head = _unseen([entry for entry in entries if entry.state["head"]])
    if any(not float(e.group.get("initial_lr", e.group["lr"])) for e in head):  # frozen
        return 0
    weights = [entry.param.clone() for entry in head]

    def scale_to(power: int) -> None:
        for entry, values in zip(head, weights, strict=True):
            entry.param.copy_(values * 10.0**power)
        torch.clear_autocast_cache()

    @cache
    def loss_at(power: int) -> float:
        scale_to(power)
        return mean_term([Pass(replay) for replay in replays] if power else before, ranks)

    def fits(power: int) -> bool:
        return loss_at(power) < _HEAD_NOISE * loss_at(-2 * _POWERS)

    if loss_at(0) < loss_at(-2 * _POWERS) / 4:  # better than no head at all, so trained
        power = 0
    elif fits(0):  # A loss that ignores the head's scale finds no end.
        power = next((n for n in range(_POWERS) if not fits(n + 1)), 0)
    else:
        power = next((-n for n in range(_POWERS) if fits(-n)), 0)
    scale_to(power)
    return power


def _misleads(tried: Sizes, wanted: Sizes, coarse: bool) -> bool:
    """A trial far too long saturates. In half precision, one far too short drowns in rounding."""
    ratios = [size / right for size, right in zip(tried, wanted, strict=True)]
    return max(ratios) > _FAR or (coarse and min(ratios) < 1 / _FAR)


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
