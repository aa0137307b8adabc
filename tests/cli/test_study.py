import csv

import pytest

from newtoncg.experiments.results import read_results
from newtoncg.experiments.study import job
from newtoncg.experiments.study.settings import SCALES, Size
from tests.toy import TOPICS, toy_rows, write_rows


@pytest.fixture
def study(cli, tmp_path, monkeypatch):
    """Run the study at a tiny scale, on 96 made-up reviews."""
    size = Size(reviews=64, tokens=3, epochs=1, points=2)
    sizes = {
        "comparison": [size],
        "handover": [size, size],
        "rates": [size._replace(points=1)],
        "grid": [size._replace(tokens=1, epochs=0.5, points=1)],
        "lengths": [size._replace(tokens=tokens) for tokens in (1, 8)],
    }
    tiny = SCALES["smoke"]._replace(validation=32, sizes={"rnn": sizes, "attention": sizes})
    monkeypatch.setitem(SCALES, "smoke", tiny)
    rows = toy_rows(96, {name: TOPICS[name] for name in ("fruit", "metal")})
    data = write_rows(tmp_path / "reviews.csv", rows)
    flags = ("--out", tmp_path / "out", "--data", data, "--embeddings", "random")
    return lambda *more, scale="smoke": cli("study", *flags, "--scale", scale, *more)


@pytest.fixture
def no_report(monkeypatch):
    """Drawing takes longer than training."""
    monkeypatch.setattr(job, "write_report", lambda *_: None)


@pytest.mark.usefixtures("no_report")
def test_all_experiments_run_and_the_reference_test_gives_plain_sgd(study, monkeypatch):
    monkeypatch.setattr(job.Experiment, "announce", lambda *_: None)
    experiments = study("--json").json["experiments"]
    rows = {
        (part["experiment"], part["model"]): {row["optimizer"]: row for row in part["optimizers"]}
        for part in experiments
    }
    assert len(rows) == 10
    assert "The reference test fired in 100.0% of the solves" in experiments[0]["answer"]
    for part in ("comparison", "rnn"), ("comparison", "attention"), ("handover", "rnn"):
        thesis, reference, sgd = (
            rows[part][name] for name in ("Classic, thesis", "Classic, reference", "Plain SGD")
        )
        assert (thesis["fallback_fraction"], reference["fallback_fraction"]) == (0, 1)
        assert reference["best_loss"] == pytest.approx(sgd["best_loss"], abs=2e-5)
        assert thesis["best_loss"] != sgd["best_loss"]
    assert len({row["start_accuracy"] for row in rows["handover", "rnn"].values()} - {None}) == 1
    assert len({row["best_loss"] for row in rows["lengths", "rnn"].values()}) == 2


def test_it_estimates_its_time_prints_tables_and_writes_the_report(study, tmp_path):
    run = study("--experiment", "lengths")
    assert run.status == 0
    assert "Estimated time for 4 runs" in run.err
    assert "Attention: the maximum length" in run.out
    assert "Adam, 8 tokens" in run.out
    assert "From 1 to 8 tokens, the best accuracy goes from" in run.out
    assert "accuracy hardly moves" in (tmp_path / "out/report.html").read_text("utf-8")
    with (tmp_path / "out/curves.csv").open(encoding="utf-8") as file:
        assert len(list(csv.DictReader(file))) == 4 * 2


@pytest.mark.usefixtures("no_report")
def test_it_resumes_refuses_other_settings_and_overwrites(study, tmp_path):
    first = study("--experiment", "lengths", "--json")
    again = study("--experiment", "lengths", "--json", "--resume")
    assert again.json == first.json
    assert "Estimated" not in again.err

    other = study("--experiment", "lengths", "--seed", 1)
    assert (other.status, "--seed" in other.err) == (2, True)
    assert study("--experiment", "lengths", "--seed", 1, "--overwrite").status == 0
    _, results = read_results(tmp_path / "out/results.json")
    assert [result.run.seed for result in results] == [1] * 4


@pytest.mark.parametrize(
    ("flags", "scale", "message"),
    [
        ((), "full", "--scale full needs 45,000 different reviews"),
        ((), "huge", "smoke"),
        (("--experiment", "all"), "smoke", "handover"),
        (("--seed", -1), "smoke", "--seed must be"),
        (("--device", "abacus"), "smoke", "--device abacus is not available"),
    ],
)
def test_bad_flags_are_refused_before_anything_is_written(study, tmp_path, flags, scale, message):
    run = study(*flags, scale=scale)
    assert (run.status, message in run.err) == (2, True)
    assert not (tmp_path / "out").exists()
