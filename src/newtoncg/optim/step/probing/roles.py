"""What a probe settles about the tensors: their paces, the head, and which sides get a basis."""

from collections.abc import Sequence

from torch import Tensor

from newtoncg.optim.ranks import Ranks
from newtoncg.optim.step.constants import CONSTANTS
from newtoncg.optim.step.entries import Entry, is_sharded, root_mean_squares
from newtoncg.optim.step.probing.terms import Pass
from newtoncg.optim.step.stack import basis_work


def longest_side(entries: Sequence[Entry], forward_work: float) -> int:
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


def mark_head(entries: Sequence[Entry], passes: list[Pass], ranks: Ranks) -> bool:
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
