"""Checking a path's gradient and products against a case's dense matrix."""

import torch

from tests.optim import dense


def reference(case, seed=1):
    with torch.compiler.set_stance("force_eager"):
        torch.manual_seed(seed)
        loss = case.closure()
        gradient = dense.flat_grad(loss[0] if case.named_outputs else loss, case.params)
        torch.manual_seed(seed)
        return gradient, dense.projected_gauss_newton(case)


def check(case, path, expected=None, **options):
    expected = expected or reference(case)
    torch.manual_seed(1)
    system = dense.linearise(case.params, [case.closure], path, **options)
    dense.assert_operator_is(system, *expected, case.tolerance)
    return system
