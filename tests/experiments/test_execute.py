import math
from dataclasses import replace

import pytest
import torch

from newtoncg.errors import InputError
from newtoncg.experiments.execute import execute
from newtoncg.experiments.records import Run, Stage
from newtoncg.training.loop import train_epochs
from newtoncg.training.optimizers import make_optimizer
from tests.planted import Bowl

DESCENT = Run(optimizer="torch.optim.SGD", lr=0.1, epochs=2, decay=False, points=4, batch_size=2)


def test_the_curve_of_plain_descent_is_the_one_worked_out_by_hand():
    curve = execute(DESCENT, Bowl()).curve
    losses = [0.81**step / 2 for step in range(21)]
    assert [(point.step, point.epoch) for point in curve] == [(5, 0.5), (10, 1), (15, 1.5), (20, 2)]
    assert [point.validation["loss"] for point in curve] == pytest.approx(losses[5::5], rel=1e-4)
    assert curve[1].train_loss == pytest.approx(sum(losses[5:10]) / 5, rel=1e-4)
    assert [point.train_accuracy for point in curve] == [0.6, 0.4, 0.6, 0.4]


def test_a_run_takes_the_steps_that_train_takes():
    first, second = Bowl(), Bowl()
    execute(replace(DESCENT, optimizer="adam", decay=True, seed=3), first)
    train_epochs(second, make_optimizer(second.model, "adam", 0.1), 2, seed=3)
    assert first.seen == second.seen
    assert first.model.weight == second.model.weight


def test_a_chain_goes_on_with_the_same_weights_and_batches():
    chained, whole = Bowl(), Bowl()
    first = Stage(optimizer="torch.optim.SGD", lr=0.1, epochs=0.5, decay=False, points=1)
    result = execute(replace(DESCENT, before=(first,), lr=0.2, epochs=1.5, points=1), chained)
    execute(DESCENT, whole)
    assert chained.seen == whole.seen
    assert [point.step for point in result.curve] == [5, 20]
    assert 1 - chained.model.weight.item() == pytest.approx(0.9**5 * 0.8**15)


@pytest.mark.parametrize(("lr", "points"), [(2.2, 2), (1e200, 0)])
def test_divergence_is_a_result_with_a_finite_curve(lr, points):
    result = execute(replace(DESCENT, lr=lr), Bowl())
    assert result.diverged
    assert result.steps < 20
    assert len(result.curve) == points
    assert math.isfinite(result.best_loss) == bool(points)


def test_newton_cg_shows_its_inner_workings():
    run = replace(DESCENT, optimizer="classic", options={"tau": 3.0, "descent_test": "reference"})
    assert execute(run, Bowl()).curve[0].inner == {
        "cg_iterations": 1,
        "damping": 3,
        "step_size": 0.1,
        "fallback_fraction": 1,
        "skipped": 0,
    }
    assert execute(DESCENT, Bowl()).curve[0].inner == {}


def test_an_optimizer_may_evaluate_many_times():
    result = execute(replace(DESCENT, optimizer="torch.optim.LBFGS", lr=1, epochs=0.1), Bowl())
    assert (result.curve[0].train_loss, result.best_loss) == (0.5, 0)


class Newton(torch.optim.Optimizer):
    def __init__(self, params, lr):
        super().__init__(params, {"lr": lr})

    @torch.no_grad()
    def step(self, closure):
        closure()
        (weight,) = self.param_groups[0]["params"]
        (curvature,) = torch.autograd.grad(weight.grad, weight)
        weight -= weight.grad / curvature


def test_an_optimizer_may_differentiate_the_gradient():
    run = replace(DESCENT, optimizer=f"{__name__}.Newton", epochs=0.1, create_graph=True)
    assert execute(run, Bowl()).best_loss == 0


def test_a_sparse_table_is_dense_for_optimizers_that_need_it():
    task = Bowl()
    task.model = torch.nn.Embedding.from_pretrained(torch.zeros(1, 1), freeze=False, sparse=True)
    task.loss = lambda rows: (task.model(torch.tensor(0)).sum() - 1) ** 2 / 2
    assert execute(replace(DESCENT, optimizer="adam"), task).best_loss < 0.01


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"optimizer": "adamm"}, "no optimizer adamm"),
        ({"optimizer": "torch.optim.Adamm"}, "no optimizer torch.optim.Adamm"),
        ({"optimizer": "torch.nn.Linear"}, "not a subclass"),
        ({"options": {"momentun": 0.9}}, "refuses its settings.*momentun"),
    ],
)
def test_a_wrong_optimizer_is_the_users_error(changes, message):
    with pytest.raises(InputError, match=message):
        execute(replace(DESCENT, **changes), Bowl())
