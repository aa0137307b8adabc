"""Taking off the factors that a loop puts on its loss, for accumulation or against underflow."""

import math

import torch

from newtoncg.optim.curvature.tracing.graph import edges_of, shape_of, sources
from newtoncg.optim.curvature.tracing.trace import Trace
from newtoncg.optim.internals import operation

_FACTORS = ("Mul", "Div", "Neg")


def unscale(trace: Trace) -> None:
    """Make a pass's loss the mean of its terms, so that all passes and steps share one unit."""
    factor = _factor(trace) if trace.loss.requires_grad else 1.0
    if 0 < factor < math.inf and not math.isclose(factor, 1, rel_tol=1e-12):
        with torch.enable_grad():
            trace.loss = trace.loss / factor
        trace.deltas = {edge: delta / factor for edge, delta in trace.deltas.items()}


def _factor(trace: Trace) -> float:
    (edge,) = root = edges_of(trace.loss)
    if trace.loss_calls:
        call = trace.loss_calls[0]
        edge, terms = call.result, float(call.scale * call.terms)
    else:
        while operation(edge[0]) in _FACTORS and len(inputs := sources(edge[0])) == 1:
            if math.prod(shape_of(inputs[0])) != 1:
                break
            (edge,) = inputs
        terms = trace.weight if operation(edge[0]) == "Sum" else 1.0
    if [edge] == root:
        return terms
    (slope,) = trace.grad(root, [edge], [torch.ones_like(trace.loss)])
    return 1.0 if slope is None else terms * float(slope.abs().max())
