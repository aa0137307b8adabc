import random

import numpy as np
import pytest
import torch
from sklearn.linear_model import Ridge

from newtoncg.data.corpora.examples import Examples
from newtoncg.data.corpora.split import deal, plain
from newtoncg.inference.scorers.encoder import Encoder
from newtoncg.models.linear import Head
from newtoncg.tasks.classify.train import train_classifier
from newtoncg.tasks.regress.train import SquaredError
from newtoncg.tasks.settings import TrainSettings
from newtoncg.training.checkpoint import Checkpoints
from newtoncg.training.linear.class_vectors import ClassVectors
from newtoncg.training.linear.design import Design, arranged
from newtoncg.training.linear.search import HeadSearch
from newtoncg.training.problem import Grid, Problem, Split
from tests.fixtures.make_models import ROWS, write_encoder
from tests.toy import toy_rows, write_rows


def train(rows, **settings):
    return train_classifier(
        Examples(*map(list, zip(*rows, strict=True))), TrainSettings(**settings)
    )


@pytest.mark.parametrize("seed", range(5))
def test_folds_keep_copies_together_whatever_the_order(seed):
    rng = random.Random(seed)
    rows = [("".join(rng.choices("aA b", k=3)), rng.choice("xyz")) for _ in range(10 * seed)]

    def dealt(rows):
        folds = deal([text for text, _ in rows], [label for _, label in rows], 3, classes=False)
        assert sorted(row for fold in folds for row in fold) == list(range(len(rows)))
        return [{plain(rows[row][0]) for row in fold} for fold in folds]

    folds = dealt(rows)
    assert sum(map(len, folds)) == len(set().union(*folds))
    assert dealt(rng.sample(rows, len(rows))) == folds


def test_the_only_text_of_a_class_is_always_trained_on():
    folds = deal(["a", "b", "c", "C"], ["x", "x", "y", "y"], 5, classes=True)
    assert sorted(folds) == [[0], [1]]


def test_each_row_is_scored_by_a_ridge_that_never_saw_it():
    features = torch.randn(30, 40, generator=torch.Generator().manual_seed(0))
    values, texts = features[:, :1] + 0.3 * features[:, 1:2] ** 2, list(map(str, range(30)))

    def design(targets, order=None):
        rows, count = arranged(features, order), len(targets)
        rows = rows - rows[:count].mean(dim=0)
        return Design(rows[:count], targets, rows[count:], lambda head: head)

    splits = Split(texts[:27], values[:27]), Split(texts[27:], values[27:])
    problem = Problem(*splits, ["value"], SquaredError(), grid=Grid((0.05,), 1e-9))
    fitted, expected = HeadSearch(problem, Checkpoints()).run(design), {}
    for fold in deal(texts, values.tolist(), 5, classes=False):
        kept = np.delete(np.arange(30), fold)
        ridge = Ridge(1 / (2 * 0.05)).fit(features[kept], values[kept])
        shift = values.mean() - values[kept].mean()  # The folds share the bias.
        expected |= zip(fold, ridge.predict(features[fold]).ravel() + shift.item(), strict=True)
    assert fitted.crossed.logits[:, 0] == pytest.approx([*expected.values()], abs=1e-3)
    last = [expected[row] for row in (27, 28, 29)]
    assert fitted.validation_logits[:, 0] == pytest.approx(last, abs=1e-3)


def test_labels_that_are_noise_are_not_trusted():
    rng = random.Random(0)
    rows = [("".join(rng.choices("abcdefg ", k=30)), "xyzw"[row % 4]) for row in range(80)]
    model, report = train(rows)
    assert report["cross_validation"]["accuracy"] < 0.4
    assert model.predict_proba([text[::-1] for text, _ in rows]).max() < 0.5


def test_the_seed_does_not_move_a_model_of_few_rows():
    rows = toy_rows(15)
    first, second = (train(rows, seed=seed).model.predict_proba(["an oak", ""]) for seed in (0, 2))
    np.testing.assert_allclose(first, second, atol=0.01)


def test_train_reports_the_folds_unless_it_is_given_rows_to_validate_on(cli, tmp_path):
    data = write_rows(tmp_path / "data.csv", toy_rows(18))
    first_line = cli("train", data, "--out", tmp_path / "a").out.splitlines()[0]
    assert first_line.startswith("Validation on 18 rows")
    assert first_line.endswith(", in 5 folds")
    report = cli("train", data, "--out", tmp_path / "b", "--validation", data, "--json").json
    assert not report.keys() & {"folds", "cross_validation"}


@pytest.mark.parametrize(("shift", "added"), [(0, 3), (1, 0)])
def test_names_count_only_if_they_describe_their_classes(shift, added, tmp_path):
    torch.manual_seed(0)
    write_encoder(tmp_path)
    encoder = Encoder.fetch(str(tmp_path), 16, torch.device("cpu"))
    names = [text for text, _ in ROWS[::20]]
    vectors, targets = encoder.encode(names * 3), (torch.arange(6) + shift) % 3
    design = ClassVectors(encoder, vectors + 0.01 * torch.randn_like(vectors), targets, names)
    assert len(design.design(targets).targets) == 6 + added

    texts = [text for text, _ in ROWS[:9]]
    design = ClassVectors(encoder, encoder.encode(texts), targets, names).design(targets)
    head = Head(torch.randn(vectors.shape[1], 3), torch.randn(3))
    saved = design.scorer(head).logits(texts[6:])
    torch.testing.assert_close(saved, head.logits(design.others), atol=1e-3, rtol=0)
