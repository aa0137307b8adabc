import pytest

from newtoncg.experiments.study.plan import plan
from newtoncg.experiments.study.settings import SCALES, StudySettings


def runs_of(**settings):
    return {(part.experiment, part.model): part.runs for part in plan(StudySettings(**settings))}


def test_full_has_the_sizes_and_settings_of_the_study():
    runs = runs_of(scale="full")
    epochs = {part: {run.epochs for run in runs[part]} for part in runs}
    assert epochs["comparison", "rnn"] == epochs["grid", "rnn"] == {90}
    assert (epochs["comparison", "attention"], epochs["grid", "attention"]) == ({100}, {40})
    assert [run.problem["tokens"] for run in runs["lengths", "rnn"]] == [256, 512, 1024, 2048]
    assert {(run.batch_size, run.problem["reviews"]) for p in runs for run in runs[p]} == {
        (32, 40_000)
    }
    (adam,) = runs["handover", "rnn"][0].before
    assert (adam.lr, adam.epochs, adam.decay, adam.clip) == (1e-4, 20, False, None)
    assert sum(run in runs["rates", "rnn"] for run in runs["comparison", "rnn"]) == 4


def test_small_compares_on_5000_reviews_of_128_tokens_for_5_epochs():
    runs = runs_of()
    for run in runs["comparison", "rnn"] + runs["comparison", "attention"]:
        assert (run.problem["reviews"], run.problem["tokens"], run.epochs) == (5_000, 128, 5)


@pytest.mark.parametrize("scale", SCALES)
def test_every_scale_has_every_run(scale):
    runs = runs_of(scale=scale, seed=7)
    assert len(runs) == 10
    assert [len(runs["grid", model]) for model in ("rnn", "attention")] == [2 * 6, 2 * 9]
    assert len(runs["rates", "rnn"]) == 4 * 6
    assert {run.seed for part in runs.values() for run in part} == {7}
    decaying = {(run.optimizer, run.clip) for part in runs.values() for run in part if run.decay}
    assert decaying == {("newton-cg", None), ("adam", 1)}
