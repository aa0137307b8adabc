import json
import shutil
import sys
from pathlib import Path

import pytest

from newtoncg.experiments import compare as module
from newtoncg.experiments import results
from newtoncg.experiments.folder import occupied
from tests.toy import quick, toy_rows, write_rows

FIXTURES = Path(__file__).parents[1] / "fixtures"
TWO_RUNS = ("--optimizer", "sgd", "--optimizer", "adam", "--lr", "0.01")


@pytest.fixture
def compare(cli, tmp_path, monkeypatch):
    """Compare on a toy file, in the test's own folder, with results in `out`."""
    monkeypatch.chdir(tmp_path)
    write_rows(tmp_path / "data.csv", toy_rows(45))
    return lambda *flags, **settings: cli(
        "compare", "data.csv", "--out", "out", *flags, *quick(**settings)
    )


@pytest.fixture
def executed(monkeypatch):
    """List the runs that are trained, and skip the drawing, which takes longer than they do."""
    runs, execute = [], results.execute
    monkeypatch.setattr(results, "execute", lambda run, *a: runs.append(run) or execute(run, *a))
    monkeypatch.setattr(module, "write_report", lambda *_: None)
    monkeypatch.setattr(module, "write_picture", lambda *_: None)
    return runs


def stored(folder):
    text = (folder / "out" / "results.json").read_text()
    return json.loads(text, parse_constant=pytest.fail)


def test_by_default_newton_cg_meets_a_tuned_adam_on_attention(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_rows(tmp_path / "data.csv", toy_rows())
    run = cli("compare", "data.csv", "--embeddings", "random", "--width", 8, "--epochs", 2)
    assert run.status == 0
    assert run.err.index("Estimated time for 6 runs") < run.err.index("seed 0")
    assert "More runs follow if" in run.err
    assert "Search (s)" in run.out
    *_, sentence, advice, place = run.out.splitlines()
    assert f"with --model attention --optimizer {sentence.split()[0]} --lr " in advice
    assert "one seed cannot tell" in sentence

    out = tmp_path / "runs" / "data-compare"
    assert sentence in (tmp_path / place.removeprefix("Report: ")).read_text("utf-8")
    names = {path.name for path in out.glob("[!.]*")}
    assert names == {"results.json", "curves.csv", "curves.svg", "report.html"}
    about, done = results.read_results(out / "results.json")
    assert about["--model"] == "attention"
    assert {result.run.optimizer for result in done} == {"newton-cg", "adam"}


def test_a_run_is_the_one_that_train_would_do(cli, compare, executed, tmp_path):
    (entry,) = compare("--optimizer", "adam@0.01", "--json", seed=3).json["optimizers"]
    flags = quick(optimizer="adam", lr=0.01, seed=3)
    history = cli("train", "data.csv", "--out", "model", "--json", *flags).json["history"]
    (result,) = stored(tmp_path)["results"]
    losses = [point["validation"]["loss"] for point in result["curve"]]
    assert losses[-1] == pytest.approx(history[-1]["validation"]["loss"], rel=1e-4)
    assert entry["best"]["loss"] == min(losses)


def test_one_seed_gives_every_optimizer_the_same_weights_and_batches(compare, executed, tmp_path):
    flags = ("--optimizer", "sgd@0.1", "--optimizer", "adam@0.1", "--optimizer", "sgd@.1:1+adam@.1")
    assert compare(*flags, "--optimizer", "newton-cg", "--seeds", 2).status == 0
    done = stored(tmp_path)["results"]
    first = [result["curve"][0]["train_loss"] for result in done]
    assert first == [first[0]] * 4 + [first[4]] * 4
    assert first[0] != first[4]


def test_ctrl_c_loses_only_the_run_under_way(compare, executed, monkeypatch):
    def stop_in_the_second(run, *arguments, execute=results.execute):
        if executed:
            raise KeyboardInterrupt
        return execute(run, *arguments)

    with monkeypatch.context() as patch:
        patch.setattr(results, "execute", stop_in_the_second)
        run = compare(*TWO_RUNS)
    assert run.status == 1
    assert "repeat the command with --resume" in run.err

    finished = compare(*TWO_RUNS, "--json", "--resume", "--overwrite").json
    assert compare(*TWO_RUNS, "--json").json == finished
    assert [run.optimizer for run in executed] == ["sgd", "adam"]
    more = compare(*TWO_RUNS, "--seeds", 2).err
    assert "Estimated time for 2 runs" in more
    assert "Run 2: adam at rate 0.01, seed 1" in more
    assert "More runs follow" not in more


def test_results_of_other_settings_or_data_are_neither_mixed_in_nor_lost(
    compare, executed, tmp_path
):
    compare(*TWO_RUNS)
    before = stored(tmp_path)
    refused = {"--epochs": compare(*TWO_RUNS, epochs=3), "--clip": compare(*TWO_RUNS, clip=1)}
    write_rows(tmp_path / "data.csv", toy_rows(45, seed=1))
    refused["the training data"] = compare(*TWO_RUNS)
    refused["no optimizer"] = compare("--optimizer", "adamw", "--overwrite")
    for cause, run in refused.items():
        assert (run.status, cause in run.err) == (2, True)
    assert stored(tmp_path) == before

    (tmp_path / "out" / "notes.txt").write_text("mine")
    assert compare(*TWO_RUNS, "--overwrite").status == 0
    assert len(stored(tmp_path)["results"]) == 2
    assert (tmp_path / "out" / "notes.txt").read_text() == "mine"


def test_results_of_a_release_give_their_report_again_but_take_no_new_runs(
    compare, tmp_path, monkeypatch
):
    monkeypatch.setattr(module, "version", lambda _: "99.0")
    shutil.copy(FIXTURES / "data.csv", tmp_path)
    shutil.copytree(FIXTURES / "results" / "v1", tmp_path / "out")
    before = stored(tmp_path)
    flags = ("--optimizer", "newton-cg", "--optimizer", "adam@0.01:0.5+classic")
    flags += ("--optimizer", "sgd", "--lr", 0.1, "--lr", 1e30)
    rows = compare(*flags, "--json", epochs=1).json["optimizers"]
    assert [row["best"]["loss"] for row in rows] == [1.0974, 1.1239, 1.2235]
    assert "newtoncg 0.1.0, PyTorch 2.13" in (tmp_path / "out" / "report.html").read_text("utf-8")

    refused = compare(*flags, "--seeds", 2, epochs=1)
    assert (refused.status, "ware was" in refused.err) == (2, True)
    assert "Estimated" not in refused.err
    assert stored(tmp_path) == before


def test_two_commands_never_share_a_folder(compare, executed, tmp_path):
    compare(*TWO_RUNS)
    with occupied(tmp_path / "out", overwrite=False):
        refused = compare(*TWO_RUNS, "--overwrite")
    assert (refused.status, "Another command is writing" in refused.err) == (2, True)
    assert len(stored(tmp_path)["results"]) == 2


@pytest.mark.parametrize("name", ["report.html", "curves.csv", "results.json"])
def test_a_file_that_compare_did_not_write_is_kept(compare, tmp_path, name):
    (tmp_path / "out").mkdir()
    (tmp_path / "out" / name).write_text("{}")
    run = compare(*TWO_RUNS)
    assert (run.status, name in run.err) == (2, True)
    assert (tmp_path / "out" / name).read_text() == "{}"


def test_an_optimizer_in_the_current_folder_runs_again_once_edited(
    compare, executed, tmp_path, monkeypatch
):
    monkeypatch.setattr(sys, "path", list(sys.path))
    for base in "SGD", "SGD", "Adam":
        (tmp_path / "own.py").write_text(f"import torch\nclass Own(torch.optim.{base}): pass\n")
        assert compare(*TWO_RUNS, "--optimizer", "own.Own").status == 0
        del sys.modules["own"]
    assert [run.optimizer for run in executed] == ["sgd", "adam", "own.Own", "own.Own"]


def test_an_optimizer_that_fails_only_on_the_real_model_is_named_with_its_line(
    compare, executed, tmp_path, monkeypatch
):
    monkeypatch.setattr(sys, "path", list(sys.path))
    (tmp_path / "picky.py").write_text(
        "import torch\n"
        "class Picky(torch.optim.SGD):\n"
        "    def step(self, closure):\n"
        "        weight, bias = self.param_groups[0]['params']\n"
        "        super().step(closure)\n"
    )
    run = compare("--optimizer", "picky.Picky")
    assert run.status == 2
    assert "picky.py, line 4, with ValueError: too many values" in run.err


def test_a_comparison_in_which_every_run_diverges_is_still_reported(compare, tmp_path):
    outcome = compare("--optimizer", "sgd", "--lr", "1e20", "--lr", "1e30", "--json").json
    assert outcome["answer"] == "Every run diverged, so there is no winner."
    assert (outcome["optimizers"][0]["best"], outcome["optimizers"][0]["diverged"]) == (None, 1)
    assert [result["diverged"] for result in stored(tmp_path)["results"]] == [True, True]
    assert outcome["answer"] in (tmp_path / "out" / "report.html").read_text("utf-8")


def test_translators_are_compared(cli, executed, tmp_path):
    texts = [text for text, _ in toy_rows(40)]
    (tmp_path / "a.txt").write_text("\n".join(texts))
    (tmp_path / "b.txt").write_text("\n".join(texts).upper())
    outcome = cli(
        *("compare", tmp_path / "a.txt", "--target", tmp_path / "b.txt"),
        *("--out", tmp_path / "out", "--width", 8, "--layers", 1, "--epochs", 2, "--lr", 0.01),
        "--json",
    ).json
    assert stored(tmp_path)["about"]["--model"] == "transformer"
    assert [entry["diverged"] for entry in outcome["optimizers"]] == [0, 0]


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--model", "ngram"], "--model ngram is linear"),
        (["--optimizer", "adamw"], "There is no optimizer adamw"),
        (["--seeds", "0"], "--seeds must be a count"),
        (["--lr", "0"], "A rate must be above 0"),
        (["--validation", "out/curves.csv", "--overwrite"], "would replace out/curves.csv"),
    ],
)
def test_bad_flags_are_refused_before_the_data_is_read(cli, tmp_path, monkeypatch, flags, cause):
    monkeypatch.chdir(tmp_path)
    run = cli("compare", "missing.csv", "--out", "out", *flags)
    assert (run.status, cause in run.err) == (2, True)
    assert list(tmp_path.iterdir()) == []
