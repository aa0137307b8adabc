import pytest

from newtoncg.experiments.records import Point, Result, Run, Stage
from newtoncg.experiments.report.entries import Entry
from newtoncg.experiments.study.outcome import outcome

RUN = Run(
    optimizer="classic",
    epochs=1,
    batch_size=32,
    before=(Stage(optimizer="adam", epochs=1, points=1),),
)


def point(step, accuracy, **inner):
    validation = {"loss": 1 - accuracy, "accuracy": accuracy}
    return Point(step=step, epoch=0, seconds=step, train_loss=1, validation=validation, inner=inner)


def outcome_of(*curve, diverged=False):
    result = Result(run=RUN, steps=50, seconds=50, diverged=diverged, curve=list(curve))
    return outcome(Entry("Classic", [result]))


def test_a_handover_is_judged_by_its_own_steps():
    figures = outcome_of(
        point(10, 0.75),
        point(20, 0.5, fallback_fraction=1, skipped=0),
        point(50, 0.6, fallback_fraction=0, skipped=0),
    )
    accuracies = [figures[f"{name}_accuracy"] for name in ("start", "lowest", "highest", "last")]
    assert accuracies == [0.75, 0.5, 0.6, 0.6]
    assert (figures["best_loss"], figures["seconds"]) == (0.4, 40)
    assert figures["fallback_fraction"] == pytest.approx(10 / 40)


def test_a_run_that_diverged_at_once_has_no_figures():
    figures = outcome_of(diverged=True)
    assert figures["diverged"]
    assert figures["best_loss"] is figures["last_accuracy"] is figures["fallback_fraction"] is None
