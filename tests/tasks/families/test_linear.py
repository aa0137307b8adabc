import random
import sys
from dataclasses import replace

import numpy as np
import pytest
import torch

import newtoncg
from newtoncg.data.corpora.examples import Examples
from newtoncg.errors import InputError
from newtoncg.inference.hugging_face import load_pretrained
from newtoncg.inference.scorers.encoder import Encoder
from newtoncg.models.linear import Head, per_class
from newtoncg.tasks.classify.objective import CrossEntropy
from newtoncg.tasks.classify.train import prepare
from newtoncg.tasks.families.linear import fit_linear
from newtoncg.tasks.settings import TrainSettings
from newtoncg.training.checkpoint import Checkpoints
from newtoncg.training.linear import encodings, folds, ngrams
from newtoncg.training.linear.ngrams import NgramFeatures
from newtoncg.training.problem import Split
from tests.fixtures.make_models import ROWS, write_encoder
from tests.toy import toy_rows, write_rows

NGRAM = TrainSettings()


def problem_of(rows, settings=NGRAM):
    return prepare(Examples(*map(list, zip(*rows, strict=True))), settings).problem


def fit(problem, settings=NGRAM):
    return fit_linear(problem, settings, Checkpoints())


def same_model(first, second):
    first, second = first.scorer.to_parts().arrays, second.scorer.to_parts().arrays
    return all(np.array_equal(first[name], second[name]) for name in first | second)


@pytest.fixture(scope="module")
def pretrained(tmp_path_factory):
    folder = tmp_path_factory.mktemp("encoder")
    torch.manual_seed(0)
    write_encoder(folder)
    return TrainSettings(model="pretrained", embeddings=str(folder), device="cpu")


class Crashing(Checkpoints):
    """Saves at every chance, and crashes after so many saves."""

    def __init__(self, folder, saves):
        super().__init__(folder)
        self.saves = saves

    def due(self):
        return True

    def save(self, state):
        super().save(state)
        self.saves -= 1
        if not self.saves:
            raise KeyboardInterrupt


@pytest.mark.parametrize(("model", "rows"), [("ngram", 40), ("ngram", 60), ("pretrained", 60)])
def test_resuming_at_every_checkpoint_gives_the_unbroken_weights(
    model, rows, pretrained, tmp_path, monkeypatch
):
    monkeypatch.setattr(encodings, "_CHUNK_CHARACTERS", 400)
    settings = pretrained if model == "pretrained" else NGRAM
    problem = problem_of(ROWS[:rows], settings)  # Two classes, or three.
    crashes, resumed = 0, None
    while resumed is None:
        try:
            resumed = fit_linear(problem, settings, Crashing(tmp_path, saves=1))
        except KeyboardInterrupt:
            crashes += 1
    unbroken = fit(problem, settings)
    assert crashes > 2 * len(unbroken.details["search"])
    assert same_model(resumed, unbroken)
    assert resumed.details == unbroken.details
    assert torch.equal(resumed.validation_logits, unbroken.validation_logits)


def test_resuming_refuses_another_encoder(pretrained, tmp_path):
    settings, problem = replace(pretrained, embeddings=str(tmp_path / "other")), problem_of(ROWS)
    with pytest.raises(KeyboardInterrupt):
        fit_linear(problem, pretrained, Crashing(tmp_path, saves=1))
    torch.manual_seed(1)  # Seed 0 would repeat the first encoder's weights.
    write_encoder(tmp_path / "other")
    with pytest.raises(InputError, match="the encoder changed"):
        fit_linear(problem, settings, Checkpoints(tmp_path))


def test_the_search_stops_once_the_loss_rises_and_keeps_the_best():
    rng = random.Random(0)
    noisy = [(text, label if rng.random() < 0.6 else "tree") for text, label in toy_rows(400)]
    details = fit(problem_of(noisy)).details
    *falling, last = [trial["loss"] for trial in details["search"]]
    assert falling == sorted(falling, reverse=True)
    assert last >= falling[-1]
    assert details["c"] == details["search"][-2]["c"]


@pytest.mark.parametrize("held_out", [True, False])
def test_validation_rows_are_learned_only_in_the_refit_of_a_split(held_out, monkeypatch):
    monkeypatch.setattr(folds, "_ENOUGH_VALIDATION", 1)
    problem = problem_of(toy_rows())
    texts = ["quartz", "quartz quartz", *problem.validation.texts]
    validation = Split(texts, torch.cat([torch.tensor([1, 1]), problem.validation.targets]))
    fitted = fit(replace(problem, validation=validation, held_out=held_out))
    lifts = dict(fitted.scorer.explain("quartz", 1, k=50))
    assert ("quartz" in lifts) == held_out
    assert fitted.details["fitted_rows"] == len(problem.train.texts) + held_out * len(texts)
    learned = (fitted.scorer.logits(["quartz"]) - fitted.validation_logits[:1])[0, 1] > 1
    assert learned == held_out


def test_balanced_classes_win_the_doubtful_texts():
    rows = [(f"maybe {i // 3}", "common" if i % 3 else "rare") for i in range(90)]
    rows += [(f"surely {i}", "common") for i in range(300)]
    for class_weight, answer in [("none", 0), ("balanced", 1)]:
        problem = problem_of(rows, TrainSettings(class_weight=class_weight))
        assert per_class(fit(problem).scorer.logits(["maybe 7"])).argmax() == answer


def test_merged_columns_score_as_the_saved_ngrams_do():
    texts = [text for text, _ in ROWS]
    design = NgramFeatures(texts, CrossEntropy(3)).design(torch.arange(50) // 20)
    head = Head(torch.randn(design.others.shape[1], 3), torch.randn(3))
    scorer = design.scorer(head)
    assert len(scorer.head.weight) > 2 * len(head.weight)
    torch.testing.assert_close(scorer.logits(texts[50:]), head.logits(design.others))


@pytest.mark.parametrize(
    ("separator", "length", "units"),
    [(" ", 400, ["word"]), (" ", 20, ["word", "character"]), ("", 400, ["word", "character"])],
)
def test_only_texts_of_many_words_go_without_characters(separator, length, units, monkeypatch):
    monkeypatch.setattr(ngrams, "_MANY_CHARACTERS", 100)
    rng = random.Random(0)
    rows = [(separator.join(rng.choices("abcdefghijklmnop", k=length)), y) for y in "xy" * 5]
    assert [each.unit for each in fit(problem_of(rows)).scorer.vocabularies] == units


@pytest.mark.parametrize(
    "rows",
    [
        [("good", "a"), ("bad", "b")],
        [("good", "a"), ("bad", "b"), ("", "c")],
        [(f"{'xy'[i % 2] * 3}{i}", "ab"[i % 2]) for i in range(300)],  # No word occurs twice.
        [*toy_rows(), ("volcano", "lonely")],
    ],
)
def test_odd_data_is_learned(rows):
    problem = problem_of(rows)
    answers = per_class(fit(problem).scorer.logits([text for text, _ in rows])).argmax(dim=1)
    assert [problem.labels[answer] for answer in answers] == [label for _, label in rows]


@pytest.mark.parametrize("text", ["", "same"])
def test_texts_that_are_all_alike_give_the_majority(text, pretrained):
    problem = problem_of([(text, "a"), *[(text, "b")] * 3])
    for settings in (NGRAM, pretrained):
        chances = per_class(fit(problem, settings).scorer.logits([text])).softmax(dim=1)
        assert chances[0, 1] == pytest.approx(0.75, abs=0.02)


def test_a_saved_pretrained_model_needs_no_encoder_folder(cli, tmp_path):
    torch.manual_seed(0)
    write_encoder(tmp_path / "encoder")
    data, model = write_rows(tmp_path / "data.csv", ROWS), tmp_path / "model"
    flags = ["--model", "pretrained", "--embeddings", tmp_path / "encoder"]
    assert cli("train", data, "--out", model, *flags).status == 0
    (tmp_path / "encoder").rename(tmp_path / "gone")
    answers = newtoncg.load(model).predict([text for text, _ in ROWS])
    assert sum(answer == label for answer, (_, label) in zip(answers, ROWS, strict=True)) > 45


def test_pretrained_without_its_extra_gives_the_install_command(pretrained, monkeypatch):
    monkeypatch.setitem(sys.modules, "transformers", None)
    for module in (encodings.__name__, Encoder.__module__, load_pretrained.__module__):
        monkeypatch.delitem(sys.modules, module)
    with pytest.raises(InputError, match=r"pip install .*\[pretrained\]"):
        fit(problem_of(ROWS), pretrained)
