"""A linear head, and a sparse matrix that autograd can differentiate through twice."""

import warnings
from collections.abc import Callable
from typing import Any, NamedTuple, Protocol

import torch
import torch.nn.functional as F
from scipy import sparse

_Product = Callable[[torch.Tensor], torch.Tensor]


class Features(Protocol):
    """Rows of features in any form that maps a head's weight to (rows, columns)."""

    @property
    def shape(self) -> tuple[int, ...]: ...

    def __matmul__(self, weight: torch.Tensor, /) -> torch.Tensor: ...


class Head(NamedTuple):
    """Maps features to scores."""

    weight: torch.Tensor  # (features, columns)
    bias: torch.Tensor  # (columns,)

    @classmethod
    def zeros(cls, features: int, columns: int) -> "Head":
        return cls(torch.zeros(features, columns), torch.zeros(columns))

    def logits(self, features: Features) -> torch.Tensor:
        """Return (rows, columns)."""
        if isinstance(features, sparse.csr_array):
            return _product_with(features)(self.weight) + self.bias
        return features @ self.weight + self.bias


def per_class(scores: torch.Tensor) -> torch.Tensor:
    """Spread a single column, the log-odds of the second of two classes, over both."""
    return torch.cat([-scores, scores], dim=1) / 2 if scores.shape[1] == 1 else scores


def compared(first: torch.Tensor, second: torch.Tensor, outlines: torch.Tensor) -> list:
    """Return the blocks of features of pairs, given their texts' vectors and their `outlines`."""
    product, plain = first * second, (outlines[:, :2], outlines[:, 2:])
    return [first, second, (first - second).abs(), product, product.sum(1, keepdim=True), *plain]


class SparseMatrix:
    """A constant matrix, stored beside its transpose so that both products read whole rows."""

    def __init__(self, matrix: sparse.csr_array) -> None:
        self.shape = matrix.shape
        self._products = _product_with(matrix), _product_with(matrix.T.tocsr())

    def __matmul__(self, dense: torch.Tensor) -> torch.Tensor:
        return LinearMap.apply(dense, *self._products)


class LinearMap(torch.autograd.Function):
    """A product that autograd cannot see into. Its derivative is its transpose, and vice versa."""

    @staticmethod
    def forward(
        ctx: Any, dense: torch.Tensor, product: _Product, transposed: _Product
    ) -> torch.Tensor:
        ctx.reverse = transposed, product
        return product(dense.detach())

    @staticmethod
    def backward(ctx: Any, gradient: torch.Tensor) -> tuple[torch.Tensor, None, None]:
        return LinearMap.apply(gradient, *ctx.reverse), None, None


def _product_with(matrix: sparse.csr_array) -> _Product:
    """Pick the faster kernel: the CSR product for one column, an embedding bag for several."""
    # Copies, because PyTorch aligns them alike in every run, and alignment can change rounding.
    offsets, columns, values = map(torch.tensor, (matrix.indptr, matrix.indices, matrix.data))
    with warnings.catch_warnings(action="ignore"):  # "Sparse CSR tensor support is in beta".
        rows = torch.sparse_csr_tensor(
            offsets, columns, values, matrix.shape, check_invariants=False
        )

    def product(dense: torch.Tensor) -> torch.Tensor:
        dense = dense.contiguous()
        if dense.shape[1] == 1:
            return torch.mv(rows, dense[:, 0])[:, None]
        return F.embedding_bag(
            columns, dense, offsets, mode="sum", per_sample_weights=values, include_last_offset=True
        )

    return product
