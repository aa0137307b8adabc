"""Reading autograd's graph: what a result depends on, and through which operations."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

import torch
from torch import Tensor
from torch.autograd.graph import Node, get_gradient_edge

from newtoncg.optim.internals import operation, output_shape

# A tensor as the graph knows it. Unlike the tensor, it is not moved by a later in-place change.
Edge = tuple[Node, int]

RESHAPES = frozenset({"View", "UnsafeView", "ReshapeAlias"})
# Operations that only lay out or cast values, and so are never the ones to blame.
LAYOUTS = RESHAPES | {"T", "Transpose", "Permute", "Squeeze", "Unsqueeze", "Clone", "ToCopy"}
REMEDY = "write that part of the model with ordinary PyTorch operations, or freeze what precedes it"


@dataclass
class Survey:
    """All that lies upstream of some edges.

    Attributes:
        nodes: Each operation passed through, with its name.
        stops: The edges met that had a shortcut.
        leaves: For each leaf tensor's `id`, an operation that reads it.
    """

    nodes: dict[Node, str] = field(default_factory=dict)
    stops: set[Edge] = field(default_factory=set)
    leaves: dict[int, str] = field(default_factory=dict)


def survey(roots: Iterable[Edge], shortcuts: Mapping[Edge, Sequence[Edge]] | None = None) -> Survey:
    """Walk upstream, jumping from an edge in `shortcuts` straight to the edges listed for it."""
    found = Survey()
    stack = [(edge, "the loss") for edge in roots]
    while stack:
        edge, reader = stack.pop()
        node = edge[0]
        if shortcuts and edge in shortcuts:
            if edge not in found.stops:
                found.stops.add(edge)
                stack += [(source, "a layer's input") for source in shortcuts[edge]]
        elif hasattr(node, "variable"):
            found.leaves.setdefault(id(node.variable), reader)
        elif node not in found.nodes:
            name = found.nodes[node] = operation(node)
            stack += [(source, reader if name in LAYOUTS else name) for source in sources(node)]
    return found


def refuse_reentrant(found: Survey) -> None:
    if "CheckpointFunction" in found.nodes.values():
        raise RuntimeError(
            "reentrant checkpointing hides its parameters from torch.autograd.grad; "
            "pass use_reentrant=False to checkpoint()"
        )


def edges_of(*tensors: Tensor | None) -> list[Edge]:
    """The edges of those tensors that need a gradient."""
    with torch.enable_grad():
        found = [get_gradient_edge(t) for t in tensors if t is not None and t.requires_grad]
    return [(edge.node, edge.output_nr) for edge in found]


def sources(node: Node) -> list[Edge]:
    return [(source, number) for source, number in node.next_functions if source is not None]


def shape_of(edge: Edge) -> tuple[int, ...]:
    return output_shape(*edge)
