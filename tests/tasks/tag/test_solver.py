"""The solver against the same objective, written out in float64 and minimised by L-BFGS."""

from itertools import pairwise, product

import numpy as np
import torch
from scipy import sparse

from newtoncg.data.tagged.features import Factors
from newtoncg.data.tagged.states import States
from newtoncg.tasks.tag.linear.solver import MARGIN, MISS_MARGIN, CrfSolver, WordFeatures, shared


def test_the_optimum():
    states, c = States(["O", "S-a", "B-a", "I-a", "E-a"]), 0.5
    targets = [np.array(path) for path in ([0, 2, 4], [1, 0, 1], [2, 3, 4])]
    random = np.random.default_rng(0)
    sights, features = (random.integers(2, size=s).astype(np.float32) for s in ((9, 4), (4, 3)))
    vectors = torch.from_numpy(random.normal(size=(9, 2))).float()
    factors = Factors(sparse.csr_array(sights), sparse.csr_array(features))
    solver = CrfSolver(
        WordFeatures(factors, vectors), np.concatenate(targets), [3] * 3, states, None, c, 1e-7
    )
    while not solver.done:
        solver.step()

    inputs = torch.cat([torch.from_numpy(sights @ features), vectors], 1).double().split(3)
    spelled = {
        "OOO",
        "SOO",
        "OSO",
        "OOS",
        "SSO",
        "SOS",
        "OSS",
        "SSS",
        "BEO",
        "BES",
        "OBE",
        "SBE",
        "BIE",
    }
    every = product(range(5), repeat=3)
    paths = torch.tensor([p for p in every if "".join("OSBIE"[s] for s in p) in spelled])
    own, common, moves = unknowns = [torch.zeros(5, n).double().requires_grad_() for n in (5, 2, 5)]
    optimizer = torch.optim.LBFGS(unknowns, max_iter=200, line_search_fn="strong_wolfe")

    def weight():
        return own + common[:, [0, 1, 1, 1, 1]]

    def closure():
        optimizer.zero_grad()
        loss = sum(each.square().sum() for each in unknowns) / (2 * c)
        for words, right in zip(inputs, map(torch.from_numpy, targets), strict=True):
            totals = (words @ weight())[torch.arange(3), paths].sum(1)
            totals = totals + sum(moves[a, b] for a, b in pairwise(paths.T))
            margins = ((paths != right) * (MARGIN + MISS_MARGIN * (paths == 0))).sum(1)
            loss = loss + (totals + margins).logsumexp(0) - totals[margins == 0][0]
        loss.backward()
        return loss

    optimizer.step(closure)
    features, transitions = solver.weights()
    for found, wanted in zip(
        (shared(features, states), transitions), (weight(), moves), strict=True
    ):
        torch.testing.assert_close(found.double(), wanted.detach(), atol=2e-3, rtol=0)
