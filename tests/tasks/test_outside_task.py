"""A task from outside the package, in this one file: it learns a number for each text."""

import csv
import json
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import pytest
import torch
import torch.nn.functional as F

import newtoncg
from newtoncg.data.corpora.examples import Examples
from newtoncg.data.options import NO_NAMES, ColumnNames
from newtoncg.inference.scorers.scorer import KINDS, Scorer, restore_scorer
from newtoncg.tasks import registry
from newtoncg.tasks.families import TEXT_MODELS
from newtoncg.tasks.families.text_run import TextRun
from newtoncg.tasks.options import Option
from newtoncg.tasks.report import Report, Table
from newtoncg.tasks.spec import Reply, Responder, TaskSpec
from newtoncg.training.problem import Problem, Split
from tests.toy import quick, toy_rows


class SquaredError:
    columns = 1

    def loss(self, scores, targets):
        return F.mse_loss(scores[:, 0], targets)

    def figures(self, scores, targets):
        return {"loss": self.loss(scores, targets).item()}

    def calibrate(self, scores, targets):
        return scores

    def ngram_scales(self, counts, targets, fewest):
        return ((counts > 0).sum(axis=0) >= fewest).astype(np.float32)


@dataclass(frozen=True)
class Pricer:
    task: ClassVar[str] = "price"
    labels: ClassVar[list[str]] = ["price"]

    scorer: Scorer
    columns: ColumnNames = NO_NAMES

    def predict(self, texts):
        return self.scorer.logits(texts)[:, 0].tolist()

    def to_stored(self):
        return {"kind": self.scorer.kind}, self.scorer.to_parts()


def prepare(data, settings):
    def pose(rows, settings, known):
        splits = [Split(side.texts, torch.tensor(side.labels)) for side in rows[:2]]
        return Problem(*splits, Pricer.labels, SquaredError())

    def finish(rows, problem, fitted):
        return Pricer(fitted.scorer), problem.objective.figures

    examples = Examples(*map(list, zip(*SPEC.read(data), strict=True)))
    return TextRun(examples, settings, pose, finish)


class Price(TaskSpec):
    model_noun, data_noun = "pricer", "prices"
    trainer = f"{__name__}:prepare"
    models, kinds = TEXT_MODELS, KINDS
    defaults: ClassVar = {"validation": 0.2}
    predict_options = (Option("digits", int, 2, "Decimals of a price.", least=0),)

    def claims(self, data):
        return data.source.endswith(".prices")

    def read(self, data, model=None):
        with open(data.source, encoding="utf-8") as file:  # noqa: PTH123
            return [(text, float(price)) for text, price in csv.reader(file)]

    def inspect(self, rows, name):
        return Report({"rows": len(rows)}, [name, Table(["text", "price"], rows[:2])])

    def headline(self, validation):
        return "prices: squared error {loss:.2f}".format(**validation)

    def restore(self, stored, device):
        return Pricer(restore_scorer(stored.manifest["kind"], stored.parts, device))

    def evaluate(self, model, rows, options):
        texts, prices = zip(*rows, strict=True)
        error = float(np.abs(np.subtract(model.predict(texts), prices)).mean())
        return Report({"mae": error}, [f"Mean error {error:.1f}"])

    def responder(self, model, options):
        def answer(texts):
            prices = [round(price, options["digits"]) for price in model.predict(texts)]
            return [Reply({"price": price}, [price], [str(price)]) for price in prices]

        return Responder(["price"], answer)


SPEC = Price()
PRICES = {"fruit": -1.0, "tree": 0.0, "metal": 2.0}


@pytest.fixture(autouse=True)
def data(tmp_path, monkeypatch):
    monkeypatch.setitem(registry._TASKS, "price", f"{__name__}:SPEC")
    monkeypatch.chdir(tmp_path)
    path = tmp_path / "shop.prices"
    path.write_text("".join(f"{text},{PRICES[label]}\n" for text, label in toy_rows(150)))
    return path


@pytest.mark.parametrize(
    "flags", [[], quick(epochs=10, dropout=0, optimizer="adam", lr=0.03)], ids=["linear", "neural"]
)
def test_it_goes_through_train_evaluate_predict_and_load(cli, data, tmp_path, flags):
    trained = cli("train", data, "--task", "price", "--out", "model", *flags)
    assert "Validation on prices: squared error 0.0" in trained.out, trained.err
    assert cli("evaluate", "model", data, "--json").json["mae"] < 0.2  # Guessing is off by 1.

    answers = cli("predict", "model", "--json", stdin="old zinc\nsome pear\n").json_lines
    assert answers == [{"price": pytest.approx(price, abs=0.5)} for price in (2, -1)]
    (price,) = newtoncg.load("model").predict(["old zinc"])
    assert round(price, 2) == answers[0]["price"]
    cli("predict", "model", "--digits", 0, "--out", "out.csv", stdin="old zinc\n")
    assert (tmp_path / "out.csv").read_text().splitlines() == ["text,price", "old zinc,2.0"]


def test_it_claims_its_files_and_brings_its_defaults(cli, data, tmp_path):
    assert cli("inspect", data, "--json").json == {"task": "price", "rows": 150}
    assert cli("train", data, "--out", "model", "--json").json["train_rows"] == 120
    assert json.loads((tmp_path / "model" / "model.json").read_text())["task"] == "price"
    assert "labels" in cli("inspect", data, "--task", "classify", "--json").json


def test_its_flags_are_its_own(cli, data, saved_models):
    trained = cli("train", data, "--out", "model", "--class-weight", "balanced")
    assert "--class-weight has no effect on --task price" in trained.err
    assert "Decimals of a price." in cli("predict", "--help").out
    assert "--digits must be at least 0" in cli("predict", "model", "--digits", -1).err
    assert "model, which is a pricer" in cli("predict", "model", "--top-k", 2).err
    assert "--digits does not apply" in cli("predict", saved_models / "ngram", "--digits", 1).err


def test_optimizers_are_compared_on_it(cli, data):
    flags = quick(epochs=1, optimizer="adam@0.01")
    compared = cli("compare", data, *flags, "--optimizer", "newton-cg", "--json").json
    assert len(compared["optimizers"]) == 2
