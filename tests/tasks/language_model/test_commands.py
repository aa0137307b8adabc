"""Every command, on a text whose entropy is known."""

import csv
import json
import math
import signal
from collections import Counter
from itertools import count

import pytest
import torch

import newtoncg
from newtoncg.tasks.families.run import prepare
from newtoncg.tasks.settings import TrainSettings
from newtoncg.tasks.spec import Data
from newtoncg.training import loop
from tests.fixtures.make_language_models import FOLDER, facts, write_causal

pytestmark = pytest.mark.usefixtures("no_pictures")

TASK = ["--task", "language-model"]
TINY = [*TASK, "--width", 16, "--layers", 1, "--max-length", 16]
SAVED = FOLDER / "v1" / "gpt"


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, text in ("a.txt", facts(500)), ("b.txt", facts(100, 1)), ("short.txt", facts(30)):
        (tmp_path / name).write_bytes(text.encode())


def test_a_gpt_comes_near_the_entropy_of_its_text(cli):
    flags = ["--width", 64, "--layers", 1, "--max-length", 16, "--epochs", 3, "--out", "m"]
    report = cli("train", "a.txt", *TASK, *flags, "--json").json
    scores, content = cli("evaluate", "m", "b.txt", "--json").json, facts(100, 1).encode()
    entropy = 100 * math.log2(3) / len(content)
    assert 0.9 * entropy < scores["bits_per_byte"] < 2 * entropy
    assert (report["optimizer"], scores["bytes"]) == ("newton-cg", len(content))
    bits = sum(n * math.log2(len(content) / n) for n in Counter(content).values())
    assert scores["baseline_bits_per_byte"] == pytest.approx(bits / len(content))
    assert cli("evaluate", "m", "b.txt").out.startswith("Bits a byte")
    assert newtoncg.load("m").predict(["the cat"], temperature=0, max_tokens=2) == [" drinks milk"]


def test_inspect_counts_the_text(cli):
    record, text = cli("inspect", "b.txt", *TASK, "--json").json, facts(100, 1)
    counts = [record[name] for name in ("rows", "bytes", "characters", "line_ends")]
    assert counts == [1, len(text.encode()), len(text), 100]
    assert "1 document\n" in cli("inspect", "b.txt", *TASK).out


def test_predict_answers_each_line_as_python_does(cli, tmp_path):
    prompts, flags = ["the cat", "", "the bee makes "], ["--max-tokens", 9, "--seed", 3]
    expected = newtoncg.load(SAVED).predict(prompts, max_tokens=9, seed=3)
    run = cli("predict", SAVED, *flags, "--json", "--out", "o.csv", stdin="\n".join(prompts))
    assert run.json_lines == [{"continuation": text} for text in expected]
    with (tmp_path / "o.csv").open(encoding="utf-8-sig", newline="") as file:
        assert [row["continuation"] for row in csv.DictReader(file)] == expected
    assert cli("predict", SAVED, *flags, stdin="\n".join(prompts)).out.count("\n") == 3


def test_a_resumed_run_ends_as_an_unbroken_one_and_needs_the_same_text(cli, monkeypatch):
    flags, take_step, steps = [*TINY, "--epochs", 2, "--out"], loop.take_step, count()

    def interrupted_step(*arguments):
        if next(steps) == 4:
            signal.raise_signal(signal.SIGINT)
        return take_step(*arguments)

    monkeypatch.setattr(loop, "take_step", interrupted_step)
    assert cli("train", "short.txt", *flags, "broken").status
    assert "data" in cli("train", "b.txt", *flags, "broken", "--resume").err
    assert "after step 5" in cli("train", "short.txt", *flags, "broken", "--resume").err
    assert "bits a byte" in cli("train", "short.txt", *flags, "whole").out
    weights = (newtoncg.load(name).network.state_dict() for name in ("broken", "whole"))
    torch.testing.assert_close(*weights, rtol=0, atol=0)


def test_compare_runs_both_optimizers(cli):
    flags = ["--epochs", 1, "--lr", 0.01, "--out", "c", "--json"]
    assert len(cli("compare", "short.txt", *TINY, *flags).json["optimizers"]) == 2


@pytest.mark.parametrize("model", ["gpt", "pretrained"])
def test_init_from_goes_on_with_the_saved_model(cli, model):
    start, flags = FOLDER / "v1" / model, ["--validation", "b.txt", "--out", "m", "--json"]
    report = cli("train", "short.txt", *TASK, "--init-from", start, *flags).json
    before = cli("evaluate", start, "b.txt", "--json").json
    assert report["validation_before"]["loss"] == pytest.approx(before["loss"])
    after = cli("evaluate", "m", "b.txt", "--json").json
    assert report["validation"]["loss"] == pytest.approx(after["loss"])
    again = ["train", "short.txt", *TASK, "--init-from", start, *flags, "--resume"]
    assert cli(*again).json == report
    assert "--epochs" in cli(*again, "--epochs", 3).err


@pytest.mark.parametrize("shape", [{}, {"architecture": "Llama", "intermediate_size": 16}])
def test_a_pretrained_model_learns_and_then_needs_no_source(cli, tmp_path, shape):
    source = write_causal(tmp_path / "hub", hidden_size=64, **shape)
    flags = ["--embeddings", source, "--validation", "short.txt"]
    run = cli("train", "b.txt", *TASK, "--model", "pretrained", *flags, "--out", "m", "--json")
    assert run.json["validation"]["loss"] < 0.9 * run.json["validation_before"]["loss"]
    (tmp_path / "hub").rename("gone")
    scores = cli("evaluate", "m", "short.txt", "--json").json
    assert scores["loss"] == pytest.approx(run.json["validation"]["loss"])


def test_an_encoder_is_refused_since_it_would_read_its_answers(cli, tmp_path):
    encoder = write_causal(tmp_path / "hub", "Bert", intermediate_size=16)
    run = cli("train", "b.txt", *TASK, "--model", "pretrained", "--embeddings", encoder)
    assert run.status
    assert "not a causal language model" in run.err


def test_one_letter_trains_without_validation_and_an_odd_head_is_refused(cli, tmp_path):
    (tmp_path / "x.txt").write_text("x")
    assert cli("train", "x.txt", *TINY, "--epochs", 2, "--json").json["validation"] is None
    assert "multiple of 8" in cli("train", "x.txt", *TASK, "--width", 12, "--out", "m").err


def test_a_model_remembers_its_column(cli, tmp_path):
    rows = [
        json.dumps({"text": "a longer text than the verse", "verse": f"v{n}"}) for n in range(9)
    ]
    (tmp_path / "t.jsonl").write_text("\n".join(rows))
    cli("train", "t.jsonl", *TINY, "--epochs", 1, "--text-column", "verse", "--out", "m")
    assert cli("evaluate", "m", "t.jsonl", "--json").json["bytes"] == 27


@pytest.mark.parametrize("limit", [None, 50])
def test_the_split_shares_no_word_and_spreads_over_the_text(tmp_path, limit):
    (tmp_path / "n.txt").write_text(" ".join(map(str, range(10_000, 14_000))))
    settings = TrainSettings(task="language-model", validation=0.1, limit=limit)
    corpus = prepare(Data("n.txt"), settings)
    kept, held = (
        list(map(int, corpus.tokenizer.decode(part.ids.tolist()).split()))
        for part in (corpus.training, corpus.validation)
    )
    assert len({*kept, *held}) == len(kept) + len(held)
    assert len(kept) + len(held) == (pytest.approx(1000, 0.1) if limit else 4000)
    assert len(held) == pytest.approx(len(kept) / 9, 0.1)
    assert held[-1] - held[0] > 2000
