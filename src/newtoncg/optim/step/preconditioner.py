"""The metric M: the gradient's root mean square, in the eigenbases of its Kronecker factors.

A matrix's inputs are cut into blocks, and each block has its own basis, as its outputs do if they
are few. Embeddings and vectors keep the plain basis, where M is Adam's denominator.

A pretrained matrix uses only four small blocks on each large one's diagonal. They serve it as well,
at a quarter of the cost, and the state's shapes do not depend on what the weights look like.
"""

from typing import Any

import torch
from torch import Tensor

from newtoncg.optim.devices import eigenvectors
from newtoncg.optim.step import constants as K
from newtoncg.optim.step import shards
from newtoncg.optim.step.entries import SIDES, Entry
from newtoncg.optim.step.roles import matrix_shape


def rotate(entry: Entry, values: Tensor, back: bool = False) -> Tensor:
    """Turn values of the gradient's shape into the entry's bases, or back out of them."""
    for side, basis in _bases(entry):
        values = _times(entry, side, values, basis.mT if back else basis)
    return values


def root(entry: Entry) -> Tensor:
    """M's diagonal, in the bases."""
    correction = 1 - entry.decay ** entry.state["step"]
    return (entry.read(entry.state["second_moment"]) / correction).sqrt()


def observe(entry: Entry, gradient: Tensor) -> None:
    """Count a step, and take every fourth gradient G into the factors GᵀG."""
    step = entry.state["step"] = entry.state["step"] + 1
    due = step >= entry.state["refresh"]
    for side, basis in _bases(entry) if due or not step % 4 else ():
        blocks = _blocks(_facing(entry, side, gradient), basis)
        product = shards.total(blocks.mT @ blocks, _holders(entry)).nan_to_num_(0, 0, 0)
        factor = _used(entry, f"{side}_factor")
        factor.lerp_(product.view_as(factor), 1 - K.SQUARE_DECAY)


def refresh(entry: Entry) -> None:
    """If it is time, move to the factors' eigenbases, with the same moments as seen from there.

    This comes after a step. In its own eigenbases a first gradient would be zero off the diagonal,
    and M would blow those entries' rounding errors up.
    """
    if (step := entry.state["step"]) < entry.state["refresh"]:
        return
    entry.state["refresh"] = step + min(1 + step, K.REFRESH)
    for side, old in _bases(entry):
        factor = _used(entry, f"{side}_factor").flatten(1, -3)
        mean = factor.diagonal(0, -2, -1).mean(-1).clamp(min=torch.finfo(old.dtype).tiny)
        # A slope on the diagonal keeps rounding from choosing among equal eigenvalues.
        slope = torch.linspace(0, 1e-3, old.shape[-1], device=old.device).diag()
        if (new := eigenvectors(factor / mean[..., None, None] + slope)) is not None:
            _carry(entry, side, old.mT @ new)
            basis = _used(entry, f"{side}_basis")
            basis.copy_(new.view_as(basis))
    entry.bases = None


def quarter(entry: Entry) -> None:
    """Leave bases that fill their large blocks for the plain one, until the next step's refresh."""
    for side in SIDES:
        if (name := f"{side}_basis") in entry.state and _used(entry, name).ndim > 4:
            basis = shards.local(entry.state[name])
            _carry(entry, side, basis.mT)
            basis.zero_().diagonal(0, -2, -1).fill_(1)
            entry.state["refresh"] = 0


def _carry(entry: Entry, side: str, overlap: Tensor) -> None:
    """Express both moments in another basis."""
    for name, change in ("momentum", overlap), ("second_moment", overlap.square()):
        moment = shards.local(entry.state[name])
        moment.copy_(_times(entry, side, moment, change))


def _bases(entry: Entry) -> list[tuple[str, Tensor]]:
    if entry.bases is None:
        sides = (side for side in SIDES if entry.rotated and f"{side}_basis" in entry.state)
        entry.bases = [(side, _used(entry, f"{side}_basis").flatten(1, -3)) for side in sides]
    return entry.bases


def _used(entry: Entry, name: str) -> Tensor:
    """A view of a basis or factor: (matrices, blocks, n, n), or (matrices, blocks, 4, n, n)."""
    blocks = shards.local(entry.state[name])
    size = blocks.shape[-1]
    if not entry.state["pretrained"] or size <= K.BLOCK // 2 or size % 4:
        return blocks
    return blocks.unflatten(3, (4, -1)).unflatten(2, (4, -1)).diagonal(0, 2, 4).movedim(4, 2)


def _holders(entry: Entry) -> Any:
    """The ranks that divide each matrix. They divide a stack of experts between matrices."""
    return entry.holders if matrix_shape(entry.param)[0] == 1 else None


def _facing(entry: Entry, side: str, values: Tensor) -> Tensor:
    """Lay values out as (matrices, the other side, this side)."""
    count, rows, columns = matrix_shape(entry.param)
    matrices = values if count > 1 else values.reshape(1, len(values), columns)
    return matrices if side == "right" else shards.swap_sides(matrices, rows, _holders(entry))


def _blocks(matrices: Tensor, basis: Tensor) -> Tensor:
    """(matrices, blocks, the other side, block). Any columns left over keep the plain basis."""
    _, count, size, _ = basis.shape
    return matrices[..., : count * size].unflatten(2, (count, size)).transpose(1, 2)


def _times(entry: Entry, side: str, values: Tensor, blocks: Tensor) -> Tensor:
    """Multiply one side by a block-diagonal matrix."""
    _, count, size, _ = blocks.shape
    if values.ndim == 2 and entry.holders is None and count * size == values.shape[side == "right"]:
        # The usual case, in which the product is written where it belongs, with no copy.
        if count == 1:
            return values @ blocks[0, 0] if side == "right" else blocks[0, 0].T @ values
        if side == "left":
            return (blocks[0].mT @ values.view(count, size, -1)).view_as(values)
        product = torch.empty_like(values)
        before, after = (x.view(-1, count, size).transpose(0, 1) for x in (values, product))
        torch.bmm(before, blocks[0], out=after)
        return product
    matrices = _facing(entry, side, values)
    product = (_blocks(matrices, blocks) @ blocks).transpose(1, 2).flatten(2)
    if product.shape != matrices.shape:
        product = torch.cat([product, matrices[..., product.shape[2] :]], 2)
    if side == "left":
        product = shards.swap_sides(product, matrix_shape(entry.param)[2], _holders(entry))
    return product.reshape(values.shape).contiguous()
