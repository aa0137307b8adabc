import numpy as np
import pytest
from sklearn.metrics import f1_score

from newtoncg.tasks.multilabel.labeller import Labeller
from newtoncg.tasks.multilabel.metrics import Tally
from newtoncg.tasks.multilabel.thresholds import fit_thresholds


@pytest.mark.parametrize("seed", range(5))
def test_the_figures_are_scikit_learn_s(seed):
    probabilities, draws = np.random.default_rng(seed).random((2, 60, 4))
    truth, chosen, tally = draws < probabilities**2, probabilities > 0.6, Tally(4)
    for rows in slice(25), slice(25, None):
        tally.add(probabilities[rows], chosen[rows], truth[rows])
    figures = tally.figures()
    for way in "micro", "macro":
        assert figures[f"{way}_f1"] == pytest.approx(f1_score(truth, chosen, average=way))
    firsts = [row[np.argmax(p)] for row, p in zip(truth, probabilities, strict=True)]
    assert figures["precision_at_1"] == pytest.approx(np.mean(firsts))
    constant = ([[n >> bit & 1 for bit in range(4)]] * 60 for n in range(1, 16))
    best = max(f1_score(truth, answers, average="micro") for answers in constant)
    assert figures["baseline_micro_f1"] == pytest.approx(best)


def test_a_calibrated_label_s_threshold_is_half_its_best_f1():
    """That is the known optimum. The last label has no row, so it borrows from the others."""
    rng = np.random.default_rng(0)
    scores = rng.normal([-4, -1, -30], 2, (50_000, 3))
    probabilities = 1 / (1 + np.exp(-scores))
    truth = rng.random(scores.shape) < probabilities
    *thresholds, borrowed = fit_thresholds(scores, truth)
    for label, threshold in enumerate(thresholds):
        f1 = f1_score(truth[:, label], probabilities[:, label] >= threshold)
        assert threshold == pytest.approx(f1 / 2, abs=0.07)
    assert min(thresholds) <= borrowed <= max(thresholds)


def test_a_text_gets_no_label_only_if_training_had_such_texts():
    probabilities = np.array([[0.3, 0.15], [0.7, 0.2]])
    for always, first in (False, [False, False]), (True, [False, True]):
        model = Labeller(None, ["a", "b"], [0.6, 0.2], always)
        assert model.choose(probabilities).tolist() == [first, [True, True]]
