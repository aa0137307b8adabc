"""Curvature as dense matrices, from stock autograd alone, to test the operators against."""

import torch
from torch.autograd.functional import hessian

from newtoncg.optim.closures.runner import Runner
from newtoncg.optim.closures.space import write_rows_
from newtoncg.optim.ranks import Ranks
from newtoncg.optim.solve.gauss_newton import Lineariser


def flat_grad(value, params, **options):
    grads = torch.autograd.grad(value, params, retain_graph=True, allow_unused=True, **options)
    grads = [torch.zeros_like(p) if g is None else g for p, g in zip(params, grads, strict=True)]
    return torch.cat([grad.to_dense().flatten() for grad in grads])


def projected_gauss_newton(case, floor=0.02, sizing=False, likelihood=True):
    """Σ hᵢ jᵢ jᵢᵀ, one example at a time. With `sizing`, the hᵢ are those that size a step."""
    outputs = case.outputs()
    z = outputs.detach().requires_grad_()
    (residual,) = torch.autograd.grad(case.loss(z), z)
    curvature = hessian(case.loss, z).reshape(z.numel(), z.numel())
    total = 0
    for example in range(z.shape[case.axis]):
        u = torch.zeros_like(z)
        u.select(case.axis, example).copy_(residual.select(case.axis, example))
        if u.any():
            u /= u.norm()
            row = flat_grad((u * outputs).sum(), case.params)
            h = (u.flatten() @ curvature @ u.flatten()).clamp(min=floor / case.terms)
            if sizing:
                fisher = case.terms * residual.select(case.axis, example).square().sum()
                share = likelihood * (1 if z.ndim > 2 else 0.5)
                h = max(h, fisher / (2 * case.loss(z).item()), share * fisher)
            total = total + h * row.outer(row)
    return total


def true_gauss_newton(case):
    """Jᵀ H J, with a row of J for every output."""
    outputs = case.outputs()
    jacobian = torch.stack([flat_grad(value, case.params) for value in outputs.flatten()])
    return jacobian.T @ hessian(case.loss, outputs).reshape(len(jacobian), -1) @ jacobian


def dense_hessian(loss, params):
    gradient = flat_grad(loss, params, create_graph=True)
    return torch.stack([flat_grad(entry, params) for entry in gradient])


def linearise(params, closures, path, *, budget=1e9, lineariser=None):
    """The operator that a step of `NewtonCG` would build."""
    runner = Runner(params, closures)
    with torch.no_grad():
        return (lineariser or Lineariser())(runner, Ranks(None, runner.device), path, budget)


def widen(space, vector):
    """From a step's coordinates to all the parameters'."""
    blocks = [torch.zeros_like(param) for param in space.params]
    for index, ids in space.rows.items():
        write_rows_(blocks[index], ids, space.block(vector, index))
    return torch.cat([block.flatten() for block in blocks])


def assert_close(actual, expected, tolerance=1e-10):
    assert expected.norm() > 0
    assert (actual - expected).norm() <= tolerance * expected.norm()


def assert_operator_is(system, gradient, matrix, tolerance=1e-10):
    assert_close(widen(system.space, system.gradient), gradient, tolerance)
    vector = torch.randn(system.space.size, dtype=matrix.dtype)
    wide = widen(system.space, vector)
    assert_close(widen(system.space, system.matvec(vector)), matrix @ wide, tolerance)
