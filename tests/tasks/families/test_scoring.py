"""What several labels, numbers and pairs all get: each model, each command, and a stored form."""

import csv
import json
import random
import shutil
from pathlib import Path

import numpy as np
import pytest

import newtoncg
from newtoncg.errors import InputError
from newtoncg.inference.scorers.scorer import KINDS
from newtoncg.training.checkpoint import Checkpoints
from tests.fixtures.make_models import write_encoder
from tests.toy import TOPICS, quick, toy_rows

pytestmark = pytest.mark.usefixtures("no_pictures")

MODELS = Path(__file__).parents[2] / "fixtures" / "scoring_models"
ROWS = toy_rows(180)
COUPLES = list(zip(ROWS, random.Random(0).sample(ROWS, len(ROWS)), strict=True))
PAIR = ["--text-column", "first", "--pair-column", "second"]
# The header and rows, the flags, and a figure of `evaluate` with what a model must reach.
JOBS = {
    "labels": (
        [("text", "label"), *((f"{a} {b}", f"{x};{y}") for (a, x), (b, y) in COUPLES)],
        ["--task", "multilabel"],
        "micro_f1",
    ),
    "numbers": (
        [("text", "price"), *((text, 1e6 + 500 * list(TOPICS).index(t)) for text, t in ROWS)],
        ["--task", "regress"],
        "pearson",
    ),
    "pairs": (  # The class is the second text's, so a model that ignores order cannot learn it.
        [("first", "second", "label"), *((a, b, y) for (a, _), (b, y) in COUPLES)],
        PAIR,
        "accuracy",
    ),
}


def write(path, rows):
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows(rows)
    return path


@pytest.fixture(params=JOBS)
def job(request, tmp_path):
    rows, flags, figure = JOBS[request.param]
    return write(tmp_path / "data.csv", rows), flags, figure


@pytest.mark.parametrize("model", [[], quick(epochs=3, width=16)], ids=["ngram", "neural"])
def test_a_model_learns_and_answers_alike_everywhere(cli, job, tmp_path, model):
    data, flags, figure = job
    out, table = tmp_path / "model", tmp_path / "answers.csv"
    assert cli("train", data, *flags, *model, "--out", out, "--json").json["validation"]["rows"] > 9
    assert cli("evaluate", out, data, "--json").json[figure] > 0.9
    assert "baseline" in cli("evaluate", out, data).out

    replies = cli("predict", out, data, "--json", "--out", table).json_lines
    _, *rows = csv.reader(data.read_text().splitlines())
    inputs = [tuple(row[:2]) if flags == PAIR else row[0] for row in rows]
    answers = [next(iter(reply.values())) for reply in replies]
    close = pytest.approx(answers) if figure == "pearson" else answers
    assert newtoncg.load(out).predict(inputs) == close
    assert len(table.read_text().splitlines()) == len(rows) + 1
    piped = cli("predict", out, "--json", stdin="\t".join(rows[0][:-1]) + "\n\n").json_lines
    assert len(piped) == 2
    assert piped[0].keys() == replies[0].keys()


def test_a_frozen_encoder_scores_as_it_was_fitted(cli, job, tmp_path):
    data, flags, figure = job
    write_encoder(encoder := tmp_path / "encoder")
    flags = [*flags, "--model", "pretrained", "--embeddings", encoder, "--validation", data]
    report = cli("train", data, *flags, "--out", tmp_path / "model", "--json").json
    scores = cli("evaluate", tmp_path / "model", data, "--json").json
    assert scores[figure] == pytest.approx(report["validation"][figure], abs=0.03)


def test_a_stopped_run_resumes_to_the_same_model(cli, job, tmp_path, monkeypatch):
    data, flags, _ = job
    cli("train", data, *flags, "--out", tmp_path / "whole")
    save = Checkpoints.save

    def save_and_stop(self, state):
        save(self, state)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(Checkpoints, "save", save_and_stop)
        assert cli("train", data, *flags, "--out", tmp_path / "parts").status == 1
    assert cli("train", data, *flags, "--out", tmp_path / "parts", "--resume").status == 0
    whole, parts = (cli("predict", tmp_path / n, data, "--json").out for n in ("whole", "parts"))
    assert whole == parts


def test_optimizers_can_be_compared(cli, job, tmp_path, monkeypatch):
    data, flags, _ = job
    monkeypatch.setattr("newtoncg.experiments.report.plots.FIGURES", {"validation_loss": "Loss"})
    flags = [*flags, *quick(epochs=1, limit=40), "--optimizer", "adam@0.01", "--json"]
    (entry,) = cli("compare", data, *flags, "--out", tmp_path / "report").json["optimizers"]
    assert entry["rates"] == [0.01]


@pytest.mark.parametrize("path", sorted(MODELS.glob("v*/*")), ids=lambda path: path.name)
def test_stored_models_answer_as_recorded(path):
    record, model = json.loads((path / "answers.json").read_text()), newtoncg.load(path)
    inputs = record["inputs"]
    if "probabilities" in record:
        np.testing.assert_allclose(model.predict_proba(inputs), record["probabilities"], rtol=1e-3)
        assert model.predict(inputs) == record["answers"]
    else:
        assert model.predict(inputs) == pytest.approx(record["answers"], abs=1e-3)
    assert model.predict([]) == []


def test_every_kind_has_a_fixture(saved_models):
    manifests = [*MODELS.glob("v*/*/model.json"), *saved_models.glob("*/model.json")]
    manifests += (MODELS.parent / "served").glob("v*/*/model.json")
    assert {json.loads(path.read_text())["kind"] for path in manifests} == set(KINDS)


@pytest.mark.parametrize(
    ("name", "change"),
    [
        ("multilabel", {"thresholds": [0.5, 0.5]}),
        ("multilabel", {"thresholds": [0.5, 0.5, "high"]}),
        ("multilabel", {"labels": ["a", "a", "b"]}),
        ("regress", {"scale": {"mean": 0, "deviation": 0, "least": 0, "most": 1}}),
        ("regress", {"kind": "ngram-pair"}),
    ],
)
def test_a_wrong_edit_is_reported_as_damage(tmp_path, name, change):
    path = shutil.copytree(MODELS / "v1" / name, tmp_path / name) / "model.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | change))
    with pytest.raises(InputError, match="damaged"):
        newtoncg.load(path.parent)


def test_pairs_and_single_texts_are_never_mistaken(cli, tmp_path, saved_models):
    paired, data = MODELS / "v1" / "neural-pair", write(tmp_path / "a.csv", JOBS["numbers"][0])
    with pytest.raises(TypeError, match=r"\(first, second\)"):
        newtoncg.load(paired).predict(["ab"])
    tuning = ["--task", "regress", "--init-from", paired, "--out", tmp_path / "model"]
    for run, message in [
        (cli("predict", paired, stdin="one text\n"), "line 1: the model takes pairs"),
        (cli("evaluate", paired, data), "--pair-column"),
        (cli("train", data, *tuning), "takes pairs. Add --pair-column"),
        (cli("predict", saved_models / "ngram", "--pair-column", "2"), "trained on single texts"),
        (cli("inspect", data, "--task", "translate", *PAIR), "does not apply to a translator"),
    ]:
        assert run.status != 0
        assert message in run.err


@pytest.mark.parametrize("beam", [2, 5])
def test_any_beam_is_refused_for_a_classifier(cli, saved_models, beam):
    run = cli("predict", saved_models / "ngram", "--beam", beam, stdin="rain\n")
    assert (run.status, "--beam does not apply" in run.err) == (2, True)
