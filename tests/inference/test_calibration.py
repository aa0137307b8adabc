import math

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from sklearn.linear_model import LogisticRegression

from newtoncg.inference.calibration import fit_temperature


def sample(rows, classes, seed=0):
    """Return logits and targets drawn from their softmax, so that the right temperature is 1."""
    generator = torch.Generator().manual_seed(seed)
    logits = 2 * torch.randn(rows, classes, generator=generator)
    return logits, torch.multinomial(logits.softmax(1), 1, generator=generator)[:, 0]


@pytest.mark.parametrize("planted", [0.02, 1.0, 30.0])
def test_finds_a_planted_temperature(planted):
    logits, targets = sample(5000, 5)
    assert fit_temperature(logits * planted, targets) == pytest.approx(planted, rel=0.05)


def test_two_classes_agree_with_logistic_regression_on_the_margin():
    logits, targets = sample(5000, 2)
    margins = 3 * logits.diff(dim=1)
    slope = LogisticRegression(C=1e9, fit_intercept=False).fit(margins, targets).coef_.item()
    assert fit_temperature(3 * logits, targets) == pytest.approx(1 / slope, rel=0.005)


def test_confidence_after_only_right_answers_grows_with_their_number():
    def doubt(rows):
        logits = torch.tensor([[0.0, 0.5]]).repeat(rows, 1)
        temperature = fit_temperature(logits, torch.ones(rows, dtype=torch.long))
        return (logits[0] / temperature).softmax(0)[0].item()

    assert doubt(2) > 0.1 > doubt(50) > doubt(1000) > 1e-5


def test_two_wrong_answers_do_not_flatten_every_probability():
    assert 1 < fit_temperature(torch.tensor([[0.0, 2.0], [2.0, 0.0]]), torch.tensor([0, 1])) < 5


@pytest.mark.parametrize(
    "logits", [torch.zeros(0, 2), torch.zeros(3, 2), torch.full((3, 2), math.nan)]
)
def test_no_evidence_changes_nothing(logits):
    targets = torch.zeros(len(logits), dtype=torch.long)
    assert fit_temperature(logits, targets) == pytest.approx(1, abs=1e-3)


@given(st.integers(1, 40), st.integers(2, 6), st.floats(-6, 6), st.integers(0, 99))
def test_never_worsens_the_loss(rows, classes, exponent, seed):
    logits, targets = sample(rows, classes, seed)
    logits = logits.double() * 10**exponent
    loss = torch.nn.functional.cross_entropy
    assert loss(logits / fit_temperature(logits, targets), targets) <= loss(logits, targets) + 1e-6
