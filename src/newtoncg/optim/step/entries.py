"""A parameter's share of a step, and the state that it keeps between steps."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn

from newtoncg.optim.closures.gradient import Gradients
from newtoncg.optim.closures.runner import check_params
from newtoncg.optim.closures.space import read_rows, working_dtype, write_rows_
from newtoncg.optim.step import constants as K
from newtoncg.optim.step import roles, shards

MOMENTS = ("momentum", "second_moment")
SIDES = ("left", "right")


@dataclass(slots=True)
class Entry:
    """
    Attributes:
        gradient: Of the `rows`, or else of all the rows that this rank holds.
        holders: The ranks that hold the others, under FSDP2.
        rotated: Whether its moments stand in eigenbases.
        bases: Each side that has any, with its blocks, once they have been looked up.
    """

    param: Tensor
    group: dict[str, Any]
    state: dict[str, Any]
    gradient: Tensor
    rows: Tensor | None
    holders: Any
    rotated: bool
    bases: list[tuple[str, Tensor]] | None = None

    @property
    def decay(self) -> float:
        """Of the second moment. Rows that are updated only when read forget nothing between."""
        forgets = self.state["role"] == "embedding" and self.rows is None
        return K.EMBEDDING_DECAY if forgets else K.SQUARE_DECAY

    def read(self, tensor: Tensor) -> Tensor:
        return read_rows(shards.local(tensor), self.rows)

    def write(self, tensor: Tensor, values: Tensor) -> None:
        write_rows_(shards.local(tensor), self.rows, values)


def entries_of(
    gradients: Gradients,
    groups: Sequence[dict[str, Any]],
    states: Mapping[Tensor, dict[str, Any]],
    model: nn.Module | None,
    run: dict[str, Any],
    from_loop: bool,
) -> list[Entry]:
    """Until a first step has been taken, the weights may yet be loaded, so roles stay open."""
    if new := [param for param in gradients if not (run["steps"] and "role" in states[param])]:
        check_params(list(gradients))
        if from_loop:
            roles.refuse_flat(groups, model)
        found = roles.survey(groups, model, run["pretrained"] if run["steps"] else None)
        if not run["steps"] or run["pretrained"] is None:
            run["pretrained"] = any(each["pretrained"] for each in found.values())
        if model is None:
            found = roles.with_unread_rows(found, gradients, groups)
        for param in new:
            states[param].update(_first_state(param, found[param]) | states[param] | found[param])
    first = next(iter(gradients))
    dtype = working_dtype([first])
    for name in "usual_norm", "skipped", "peak_norm", "head_factor", "pretrained_factor":
        run[name] = torch.as_tensor(run[name], dtype=dtype, device=first.device)
    entries = []
    for group in groups:
        for param in filter(gradients.__contains__, group["params"]):
            (rows, values), state = gradients[param], states[param]
            rotated = rows is None and state["role"] not in ("embedding", "vector")
            holders = shards.holders(param)
            entries.append(Entry(param, group, state, shards.local(values), rows, holders, rotated))
    return entries


def _first_state(param: Tensor, found: dict[str, Any]) -> dict[str, Any]:
    """No shape depends on values, since checkpoint tools make their template by an empty step."""
    dtype, dense = working_dtype([param]), torch.contiguous_format
    state: dict[str, Any] = {"step": 0, "refresh": 0, "size": 0.0}
    state |= {name: torch.zeros_like(param, dtype=dtype, memory_format=dense) for name in MOMENTS}
    count, *lengths = roles.matrix_shape(param)
    for side, length, other in zip(SIDES, lengths, lengths[::-1], strict=True):
        inputs = (side == "left") == found["transposed"]
        few = length <= min(max(other, K.BLOCK // 2), K.BLOCK)
        if param.ndim > 1 and length > 1 and (inputs or few):
            # A thin matrix's gradients tell too little for a large block, and cannot pay for one.
            blocks = -(-length // min(max(other, K.BLOCK // 4), K.BLOCK)) if inputs else 1
            eye = torch.eye(length // blocks, dtype=dtype, device=param.device)
            basis = eye.repeat(count, blocks, 1, 1)
            basis = shards.like(param, basis) if count > 1 else basis  # It stays with its expert.
            state |= {f"{side}_basis": basis, f"{side}_factor": torch.zeros_like(basis)}
    return state
