"""How a loss responded to a trial step, from a forward pass before it and one after."""

import math
from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor

from newtoncg.optim.ranks import Ranks
from newtoncg.optim.step.constants import CONSTANTS
from newtoncg.optim.step.probing.terms import LastLayer, Pass
from newtoncg.optim.step.size import Response

_LEAST_NATS = 1e-5  # Smaller terms are mostly rounding error.


def response(pairs: Sequence[tuple[Pass, Pass]], ranks: Ranks, has_head: bool) -> Response:
    """Everything is a sum over rows, so that it does not matter how the batch was divided."""
    parts = [[*_term_sums(a, b), *_layer_sums(a.last, b.last)] for a, b in pairs]
    sums = ranks.total(*map(sum, zip([0.0] * 9, *parts, strict=True)))
    nats, squares, odds, magnitude, count, by_head, by_body, features, rows = sums
    room = min(max(math.sqrt(rows / CONSTANTS.small_batch), 1), CONSTANTS.largest_room)
    features = math.sqrt(features / rows) / room if rows else 0.0
    if not magnitude:
        return Response(0.0, 0.0, features)
    loss = magnitude / count
    change = math.sqrt(odds / count)
    if nats:
        head = change / math.sqrt(max(loss, 1))  # One that is several nats off has further to go.
        body = math.sqrt(squares / min(count, rows or count))  # A row may have several labels.
    else:
        head, body = change / loss, change / loss / CONSTANTS.nat
    share = by_head / (by_head + by_body) if has_head and by_head else 0.0
    return Response(head * math.sqrt(share), body * math.sqrt(1 - share), features)


def mean_term(passes: Sequence[Pass], ranks: Ranks) -> float:
    """The mean magnitude of the terms that make up most of each part's loss."""
    mains = [max(p.terms, key=lambda t: (t[0] * t[1]).abs().nansum())[1] for p in passes]
    mains = [terms[_ordinary(terms, nats=False)] for terms in mains]
    total, count = ranks.total(sum(float(t.abs().sum()) for t in mains), sum(map(len, mains)))
    return total / count if count else 0.0


def _term_sums(before: Pass, after: Pass) -> list[float]:
    """Whether the terms are in nats; their squared changes, as they are and in log-odds where
    they have those; their magnitudes; and their number."""
    changed = [
        (factor, old, new)
        for (factor, old), (_, new) in zip(before.terms, after.terms, strict=False)
        if old.shape == new.shape and not old.equal(new)
    ]
    if not changed:
        return [0.0] * 5
    largest, main, _ = max(changed, key=lambda c: (c[0] * (c[1].abs() + c[2].abs())).nansum().abs())
    # Terms of the same rows belong together, as a CRF's partition function and its scores do.
    largest = largest.abs()  # so that the terms of -log_p.mean() are positive, as in the loss
    alike = [f / largest * torch.stack([a, b]) for f, a, b in changed if a.shape == main.shape]
    old, new = torch.stack(alike).sum(0)
    if not new[old.isfinite()].isfinite().all():
        return [1.0, math.inf, math.inf, 1.0, 1.0]
    magnitudes = (old.abs() + new.abs()) / 2
    counted = (magnitudes > 0) & _ordinary(old, before.nats)  # Padding has none.
    old, new, magnitudes = old[counted], new[counted], magnitudes[counted]
    squares = float((new - old).square().sum())
    if before.nats and not (old < -_LEAST_NATS).any():
        seen = old.minimum(new) > _LEAST_NATS
        old, new, magnitudes = _log_odds(old[seen]), _log_odds(new[seen]), magnitudes[seen]
    odds = float((new - old).square().sum())
    return [before.nats, squares, odds, float(magnitudes.sum()), len(old)]


def _ordinary(terms: Tensor, nats: bool) -> Tensor:
    """Which terms are no outliers. A fraction of a nat is never large, however small the rest."""
    typical = terms[terms != 0].abs().nanmedian().nan_to_num(math.inf).clamp(min=0.1 * nats)
    return ~(terms.abs() > CONSTANTS.outlier * typical)


def _log_odds(nats: Tensor) -> Tensor:
    """log((1 - p) / p), from -log p. A confident term hardly changes, however far this moves."""
    return nats + (-(-nats).expm1()).log()


def _layer_sums(before: LastLayer | None, after: LastLayer | None) -> list[float]:
    """The squared changes of the last layer's outputs by its weights and by its inputs; the
    relative squared changes of those inputs; and their rows."""
    if not (before and after) or before.features.shape != after.features.shape:
        return [0.0] * 4
    old, new = _exact(before.features), _exact(after.features)
    moves = [_exact(b) - _exact(a) for a, b in zip(before.values, after.values, strict=True)]
    by_head = F.linear(old, *(move.to(old.dtype) for move in moves))
    by_body = F.linear(new - old, _exact(before.values[0]).to(old.dtype))
    lengths = (old.square().sum(1) + new.square().sum(1)) / 2
    # A row that is far longer than the rest hardly counts.
    weights = (
        (CONSTANTS.outlier * lengths.nanmedian() / lengths).clamp(max=1) ** 2
        if len(old)
        else lengths
    )
    relative = (new - old).square().sum(1) / lengths
    sums = [by_head.square().sum(1) * weights, by_body.square().sum(1) * weights, relative]
    return [*(float(values.nansum()) for values in sums), len(old)]


def _exact(tensor: Tensor) -> Tensor:
    return tensor.to(torch.promote_types(tensor.dtype, torch.float32))
