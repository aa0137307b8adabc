from dataclasses import replace

from newtoncg.experiments.records import Stage
from newtoncg.experiments.report.entries import Entry
from newtoncg.experiments.study.outcome import answer
from newtoncg.experiments.study.plan import PLAIN_SGD, REFERENCE, THESIS
from tests.experiments.made import INNER, result


def classic(name, *losses, fired):
    run = result(*losses, optimizer="classic")
    curve = [replace(point, inner=INNER | {"fallback_fraction": fired}) for point in run.curve]
    return Entry(name, [replace(run, curve=curve)])


def after_adam(name, *accuracies, diverged=False):
    run = result(*[0.5] * len(accuracies), diverged=diverged)
    curve = [
        replace(point, validation={"loss": 0.5, "accuracy": accuracy})
        for point, accuracy in zip(run.curve, accuracies, strict=True)
    ]
    chain = replace(run.run, before=(Stage(optimizer="adam", epochs=1, points=1),))
    return Entry(name, [replace(run, run=chain, curve=curve)])


def test_the_comparison_gives_both_tests_and_the_widest_gap_to_sgd():
    entries = [
        classic(THESIS, 0.9, 0.8, 0.7, fired=0),
        classic(REFERENCE, 0.8, 0.62, 0.5, fired=0.75),
        Entry(PLAIN_SGD, [result(0.8, 0.65, 0.49)]),
    ]
    assert answer("comparison", entries) == (
        "The lowest validation loss is 0.4900 (Plain SGD). The thesis's descent test fired in 0.0% "
        "of the solves. The reference test fired in 75.0% of the solves. The reference run's "
        "validation loss stays within 0.03 of plain SGD's."
    )


def test_a_handover_names_the_deepest_fall_and_the_runs_that_diverged():
    entries = [
        after_adam("A", 0.75, 0.54, 0.8),
        after_adam("B", 0.75, 0.9, 0.7),
        after_adam("C", 0.75, diverged=True),
    ]
    assert answer("handover", entries) == (
        "Adam left an accuracy of 75.0%. The lowest after that was 54.0% (A), and the highest at "
        "the end 80.0% (A). Diverged: C."
    )


def test_no_gap_is_claimed_to_a_run_that_diverged():
    entries = [classic(REFERENCE, 0.8, 0.6, fired=1), Entry(PLAIN_SGD, [result(diverged=True)])]
    assert "within" not in answer("comparison", entries)
    assert answer("grid", entries[1:]) == "Every run diverged."
