import numpy as np
import pytest
import torch
from scipy import sparse
from sklearn.linear_model import LogisticRegression

from newtoncg.models.linear import Head, SparseMatrix, per_class
from newtoncg.tasks.classify.objective import CrossEntropy
from newtoncg.training.linear.solver import Solver


@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize("weighted", [False, True])
def test_reaches_the_optimum_of_scikit_learn(classes, weighted):
    random = np.random.default_rng(0)
    features = sparse.csr_array(random.normal(size=(80, 30)).clip(min=0).astype(np.float32))
    targets = (features @ random.normal(size=(30, classes))).argmax(axis=1)
    weights = torch.arange(1.0, classes + 1) if weighted else None
    objective = CrossEntropy(classes, weights)
    start = Head.zeros(30, objective.columns)
    solver = Solver(SparseMatrix(features), torch.tensor(targets), objective.loss, start, 3.0, 1e-8)
    while not solver.done:
        solver.step()

    class_weight = dict(enumerate(weights.tolist())) if weighted else None
    reference = LogisticRegression(C=3, tol=1e-10, class_weight=class_weight, solver="newton-cg")
    expected = reference.fit(features.astype(np.float64), targets).predict_proba(features)
    found = per_class(solver.head().logits(features)).softmax(1)
    assert found.numpy() == pytest.approx(expected, abs=1e-4)
    assert solver.steps < 20
