"""`--model auto`, on a tiny encoder and a clock that the tests move."""

import csv
import random
import threading
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import torch

import newtoncg
from newtoncg.sklearn import TextClassifier
from newtoncg.tasks.classify.objective import CrossEntropy
from newtoncg.tasks.families import auto
from newtoncg.tasks.families.neural import ScoringLearner
from newtoncg.tasks.settings import USUAL
from newtoncg.training import blending, interrupts, timed
from newtoncg.training.linear.solver import NewtonSolver
from newtoncg.training.problem import Predictions
from tests.fixtures.make_models import write_encoder
from tests.tagged import write_conll
from tests.toy import FILLER, TOPICS, toy_rows, write_rows

pytestmark = pytest.mark.usefixtures("no_pictures")

WORDS = [*FILLER, *(word for words in TOPICS.values() for word in words)]
ALL = ["pretrained", "{} + pretrained", "tuned", "{} + tuned", "pretrained + tuned"]


@pytest.fixture(autouse=True)
def clock(tmp_path, monkeypatch):
    """It stands still until a test adds to `now`."""
    monkeypatch.chdir(tmp_path)
    write_encoder(Path("encoder"), WORDS)
    write_rows(Path("a.csv"), toy_rows(60))
    clock = SimpleNamespace(now=0.0, monotonic=lambda: clock.now)
    monkeypatch.setattr(interrupts, "time", clock)
    return clock


def train(cli, *flags, data="a.csv", encoder="encoder"):
    """Return the report and its candidates by name."""
    flags = "--model=auto", "--embeddings", encoder, "--out=m", "--json", *flags
    report = cli("train", data, *flags).json
    return report, {each["name"]: each for each in report["candidates"]}


def write_table(rows, header=("text", "label")):
    with Path("a.csv").open("w", newline="") as file:
        csv.writer(file).writerows([header, *rows])


def takes_time(monkeypatch, clock, owner, name, seconds):
    original, calls = getattr(owner, name), []

    def slow(*arguments):
        clock.now += seconds
        calls.append(arguments)
        return original(*arguments)

    monkeypatch.setattr(owner, name, slow)
    return calls


@pytest.mark.parametrize("task", ["multilabel", "regress", "pairs", "tag"])
def test_every_task_tries_all_and_saves_the_one_that_it_names(cli, task):
    rows, flags, data = toy_rows(30), ["--task", task], "a.csv"
    if task == "tag":
        data = write_conll(Path("a.conll"))
    elif task == "pairs":
        pairs = zip(rows, rows[::-1], strict=True)
        write_table([(a, b, x == y) for (a, x), (b, y) in pairs], ["text", "other", "label"])
        flags = ["--pair-column", "other"]
    else:
        write_table((text, len(name) if task == "regress" else f"{name}|x") for text, name in rows)
    report, found = train(cli, *flags, "--validation", data, "--epochs=2", data=data)
    quick = "crf" if task == "tag" else "ngram"
    assert list(found) == [quick, *(name.format(quick) for name in ALL)]
    kept = found[report["kept"]]["score"]
    key = {"multilabel": "micro_f1", "regress": "pearson", "pairs": "accuracy", "tag": "f1"}[task]
    assert cli("evaluate", "m", data, "--json").json[key] == pytest.approx(kept, abs=0.04)


def test_a_tie_goes_to_the_faster_and_a_rerun_finds_the_run_finished(cli, monkeypatch):
    kinds = {"ngram": 0.001, "pretrained": 0.01}
    monkeypatch.setattr(auto, "_seconds_to_answer", lambda model, _: kinds[model.scorer.kind])
    report, found = train(cli)
    assert found["ngram"]["score"] == found["ngram + pretrained"]["score"] == 1
    assert (report["kept"], report["compared_rows"]) == ("ngram", 60)
    assert found["tuned"]["note"] == "too few rows to judge it on"
    shown = cli("train", "a.csv", "--model=auto", "--embeddings=encoder", "--out=m", "--resume").out
    assert "Compared on 60 held-out rows" in shown
    assert [line.split()[:2] for line in shown.splitlines() if line.endswith("kept")] == [
        ["ngram", "1.000"]
    ]


@pytest.mark.parametrize(
    ("other", "tied"),
    [
        ([0.85, 0.9], ["other"]),  # The standard error is 0.018.
        ([0.79, 0.3], ["other"]),
        ([0.77, 0.3], ["quick"]),
        ([0.801, 0.395], ["quick", "other"]),
        ([0.81, 0.395], ["other"]),
    ],
)
def test_the_loss_ranks_only_scores_that_are_too_near_to_call(other, tied):
    assert auto._tied({"quick": [0.8, 0.4], "other": other}, 400) == tied
    assert auto._tied({"quick": [1, 0.1], "other": [1, 0.01]}, 400) == ["quick", "other"]


def test_the_best_is_kept_although_it_is_slower(cli, monkeypatch):
    """Only the encoder reads these, since no n-gram is in two texts."""
    rng = random.Random(0)
    noise = lambda: "".join(chr(rng.randrange(0x4E00, 0x9000)) for _ in range(2))  # noqa: E731
    write_table((noise() + "\u200b" * (n % 2), "ab"[n % 2]) for n in range(40))
    vectors = lambda _, texts: torch.tensor([[float("\u200b" in t)] * 32 for t in texts])  # noqa: E731
    monkeypatch.setattr("newtoncg.inference.scorers.encoder.Encoder.encode", vectors)
    monkeypatch.setattr("newtoncg.training.linear.ngrams.normalize", lambda text: text[:2])
    run = cli("train", "a.csv", "--model=auto", "--embeddings=encoder", "--out=m", "--json")
    assert (run.json["kept"], newtoncg.load("m").scorer.kind) == ("pretrained", "pretrained")
    assert "hardly better" not in run.err


@pytest.mark.parametrize("error", [KeyboardInterrupt, MemoryError, interrupts.OutOfTime])
def test_whatever_stops_a_candidate_keeps_the_best_so_far(cli, monkeypatch, error):
    def stop(*_):
        raise error

    monkeypatch.setattr(ScoringLearner, "loss", stop)
    _, found = train(cli, "--validation=a.csv")
    assert [each["score"] is None for each in found.values()] == [False] * 3 + [True]
    assert newtoncg.load("m").predict(["old zinc"]) == ["metal"]


def test_without_the_encoder_the_quick_model_is_kept(cli):
    run = cli("train", "a.csv", "--model=auto", "--embeddings=./no/such/folder", "--json")
    assert run.json["kept"] == "ngram"
    assert "no such file or folder" in run.err


def test_a_model_that_would_take_too_long_is_not_begun(cli, monkeypatch):
    monkeypatch.setattr(auto, "_seconds_a_text", lambda *_: 10.0)
    _, found = train(cli, "--time=100", "--validation=a.csv")
    assert found["pretrained"]["note"].startswith("needs 120")
    assert found["tuned"]["note"].endswith("and 100 s were left")


def test_a_slow_solve_ends_early_with_a_model(cli, monkeypatch, clock):
    takes_time(monkeypatch, clock, NewtonSolver, "step", 10)
    report, found = train(cli, "--time=50")
    assert clock.now == 50
    assert (report["fitted_rows"], found["pretrained"]["note"]) == (60, "no time left")
    assert newtoncg.load("m").predict(["old zinc"]) == ["metal"]


def test_tuning_runs_its_whole_schedule_in_the_time_that_is_left(cli, monkeypatch, clock):
    monkeypatch.setattr(auto, "_seconds_a_text", lambda *_: 0.0)
    monkeypatch.setattr(timed, "FEWEST_STEPS", 20)
    steps = takes_time(monkeypatch, clock, ScoringLearner, "loss", 1)
    schedule = takes_time(monkeypatch, clock, timed, "schedule", 0)
    _, found = train(cli, "--time=32", "--validation=a.csv", "--epochs=100")
    assert (len(steps), found["tuned"]["note"]) == (30, None)
    assert schedule[-1][1:] == (193, 200)
    _, found = train(cli, "--time=11", "--validation=a.csv", "--epochs=100", "--overwrite")
    assert (len(steps), found["tuned"]["note"]) == (33, "fewer than 20 steps would fit")


def test_a_tuned_model_that_is_kept_leaves_its_curves_and_can_be_exported(cli, monkeypatch):
    monkeypatch.setattr(auto, "_tied", lambda *_: ["tuned"])
    report, _ = train(cli, "--validation=a.csv", "--epochs=1")
    assert (report["model"], report["history"][0]["steps"]) == ("auto", 2)
    assert Path("m/training-curves.csv").is_file()
    assert cli("export", "m", "--out=out").status == 0


def test_the_alarm_ends_a_wait():
    with pytest.raises(interrupts.OutOfTime), interrupts.stopped_after(0):
        threading.Event().wait(600)


def test_foreign_texts_get_the_multilingual_encoder(cli, monkeypatch):
    monkeypatch.setitem(USUAL, "embeddings", "encoder")
    monkeypatch.setattr(auto, "MULTILINGUAL", "./encoder")
    assert train(cli)[0]["settings"]["embeddings"] == "encoder"
    write_table((f"Größere Bäume {text[::-1]}", label) for text, label in toy_rows(30))
    assert train(cli, "--overwrite")[0]["settings"]["embeddings"] == "./encoder"


def test_a_blend_finds_planted_weights_and_no_row_helps_to_weigh_itself():
    first, second = 3 * torch.randn(2, 4000, 3)
    targets = torch.multinomial((0.2 * first + 0.9 * second).softmax(1), 1)[:, 0]

    def blended():
        both = (Predictions(each, targets, None) for each in (first, second))
        return blending._blended(CrossEntropy(3), *both)

    weights, before = blended()
    np.testing.assert_allclose(weights, [0.2, 0.9], rtol=0.25)
    targets[::2] = first[::2].argmax(1)
    after = blended()[1]
    assert torch.equal(after.logits[::2], before.logits[::2])
    assert not torch.equal(after.logits[1::2], before.logits[1::2])


def test_scikit_learn_takes_it_with_weights():
    texts, labels = zip(*toy_rows(30), strict=True)
    model = TextClassifier("auto", embeddings="encoder", time=60).fit(texts, labels, range(1, 31))
    assert model.report_["candidates"][2]["name"] == "ngram + pretrained"


def test_the_default_points_to_it_and_flags_that_do_not_fit_are_named(cli):
    run = cli("train", "a.csv", "--time=9")
    assert run.out.endswith("add --model auto --time 300.\n")
    assert "--time has no effect on --model ngram. Add --model auto." in run.err
    assert "--time must be a number above 0" in cli("train", "a.csv", "--time=0").err
    assert "takes no --init-from" in cli("train", "a.csv", "--model=auto", "--init-from=m").err
    assert "not optimizers" in cli("compare", "a.csv", "--model=auto").err
