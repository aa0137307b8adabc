"""Linear heads in NumPy, so that the n-gram models answer without loading PyTorch."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

if TYPE_CHECKING:
    import torch

_SPARSE_PARTS = ("data", "indices", "indptr")


class ArrayScorer(ABC):
    """A scorer that works in NumPy."""

    @abstractmethod
    def scores(self, texts: Sequence[str]) -> np.ndarray:
        """Return what `logits` does, as an array."""

    def logits(self, texts: Sequence[str]) -> "torch.Tensor":
        import torch

        return torch.from_numpy(self.scores(texts))


class ArrayHead(NamedTuple):
    """Maps features to scores. The weight is an array or, for very many labels, a CSR matrix."""

    weight: Any  # (features, columns)
    bias: np.ndarray  # (columns,)

    @property
    def sparse(self) -> bool:
        return not isinstance(self.weight, np.ndarray)

    def rows(self, features: np.ndarray) -> np.ndarray:
        """Return the weights of these features."""
        return self.weight[features].toarray() if self.sparse else self.weight.take(features, 0)

    def one(self, features: np.ndarray, values: np.ndarray) -> np.ndarray:
        """Multiply one text's values, adding terms in order as SciPy does and BLAS does not."""
        rows = self.rows(features)
        if rows.shape[1] == 1:
            return (values * rows[:, 0]).cumsum()[-1:]
        return np.einsum("f,fc->c", values, rows)

    def many(self, features: np.ndarray, values: Any) -> np.ndarray:
        """Multiply a sparse matrix that has a column for each of `features`."""
        scores = values @ self.weight[features]
        return scores if isinstance(scores, np.ndarray) else scores.toarray()

    def to_arrays(self) -> dict[str, np.ndarray]:
        return weight_arrays(self.weight) | {"bias": self.bias}

    @classmethod
    def from_arrays(cls, arrays: dict[str, np.ndarray]) -> "ArrayHead":
        return cls(weight_in(arrays, len(arrays["bias"])), arrays["bias"])


def weight_arrays(weight: Any) -> dict[str, np.ndarray]:
    """Take an array or a CSR matrix apart, to be stored."""
    if isinstance(weight, np.ndarray):
        return {"weight": weight}
    return {name: getattr(weight, name) for name in _SPARSE_PARTS}


def weight_in(arrays: dict[str, np.ndarray], columns: int) -> Any:
    if "weight" in arrays:
        return arrays["weight"]
    from scipy import sparse

    shape = len(arrays["indptr"]) - 1, columns
    weight = sparse.csr_array(tuple(arrays[name] for name in _SPARSE_PARTS), shape)
    weight.check_format()  # SciPy's products trust the indices.
    return weight


def per_class(scores: np.ndarray) -> np.ndarray:
    """Spread a single column, the log-odds of the second of two classes, over both."""
    return scores * np.array([-0.5, 0.5], scores.dtype) if scores.shape[1] == 1 else scores
