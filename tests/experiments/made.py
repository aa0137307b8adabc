"""Results made by hand, for testing what is said and drawn about them."""

from newtoncg.experiments.records import Point, Result, Run
from newtoncg.experiments.report.entries import Entry

INNER = {"cg_iterations": 2, "damping": 0.1, "step_size": 0.5, "fallback_fraction": 0, "skipped": 0}


def result(*losses, optimizer="adam", lr=0.001, seed=0, diverged=False):
    """A run with these validation losses, one an epoch, whose epochs take ten seconds each."""
    curve = [
        Point(
            step=5 * epoch,
            epoch=epoch,
            seconds=10.0 * epoch,
            train_loss=loss / 2,
            train_accuracy=0.9,
            validation={"loss": loss, "accuracy": 0.8},
            inner=INNER if optimizer == "newton-cg" else {},
        )
        for epoch, loss in enumerate(losses, 1)
    ]
    run = Run(optimizer=optimizer, lr=lr, epochs=3, batch_size=8, seed=seed)
    return Result(
        run=run, steps=5 * len(curve), seconds=10.0 * len(curve), diverged=diverged, curve=curve
    )


def untuned(*best, name="newton-cg"):
    """An entry whose seeds reach these losses in the second of three epochs."""
    runs = [result(0.9, x, 0.8, optimizer="newton-cg", lr=1, seed=i) for i, x in enumerate(best)]
    return Entry(name, runs)


def tuned(*best):
    """Adam's seeds reach these losses in the third epoch, after a search that lost 40 seconds."""
    runs = [result(0.9, 0.8, loss, seed=seed) for seed, loss in enumerate(best)]
    slow, wild = result(0.9, 0.8, 0.7, lr=1e-4), result(5.0, lr=0.01, diverged=True)
    return Entry("adam", runs, [slow, runs[0], wild])
