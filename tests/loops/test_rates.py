"""Schedulers, and the habits left over from AdamW."""

import pytest
import torch
from torch.optim import lr_scheduler as schedulers

from newtoncg import NewtonCG
from tests.loops.kit import MLP, weights

STEPS = 30
SCHEDULERS = {
    "LambdaLR": lambda o: schedulers.LambdaLR(o, lambda step: min(1, step / 4)),
    "MultiplicativeLR": lambda o: schedulers.MultiplicativeLR(o, lambda _: 0.98),
    "StepLR": lambda o: schedulers.StepLR(o, 20),
    "MultiStepLR": lambda o: schedulers.MultiStepLR(o, [20, 25]),
    "ConstantLR": schedulers.ConstantLR,
    "LinearLR": lambda o: schedulers.LinearLR(o, 1e-3),
    "ExponentialLR": lambda o: schedulers.ExponentialLR(o, 0.98),
    "PolynomialLR": lambda o: schedulers.PolynomialLR(o, STEPS),
    "CosineAnnealingLR": lambda o: schedulers.CosineAnnealingLR(o, STEPS),
    "CosineAnnealingWarmRestarts": lambda o: schedulers.CosineAnnealingWarmRestarts(o, 10),
    "CyclicLR": lambda o: schedulers.CyclicLR(o, 1e-3, 1.0, 8),
    "OneCycleLR": lambda o: schedulers.OneCycleLR(o, 1.0, STEPS + 1),
    "ReduceLROnPlateau": lambda o: schedulers.ReduceLROnPlateau(o, "max", 0.8, patience=5),
    "SequentialLR": lambda o: schedulers.SequentialLR(
        o, [schedulers.LinearLR(o, 1e-3), schedulers.ExponentialLR(o, 0.98)], [5]
    ),
    "ChainedScheduler": lambda o: schedulers.ChainedScheduler(
        [schedulers.ConstantLR(o), schedulers.ExponentialLR(o, 0.98)]
    ),
}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", SCHEDULERS)
def test_every_scheduler(name):
    model = MLP.model()
    optimizer = NewtonCG(model)
    scheduler, rates = SCHEDULERS[name](optimizer), set()
    for step in range(STEPS):
        rates.add(optimizer.param_groups[0]["lr"])
        MLP.run(model, optimizer, [step])
        scheduler.step(*[-step] * (name == "ReduceLROnPlateau"))
    assert len(rates) > 1
    MLP.assert_learnt(model, 0.8)


def test_lr_is_a_factor_on_the_step():
    full, half = (weights(MLP.trained(1, lr=lr)) - weights(MLP.model()) for lr in (1.0, 0.5))
    torch.testing.assert_close(half, full / 2)


@pytest.mark.parametrize("how", ["argument", "group", "scheduler", "by hand"])
def test_a_rate_for_adamw_warns_once(how):
    def train():
        model = MLP.model()
        groups = [{"params": model.parameters()} | ({"lr": 1e-3} if how == "group" else {})]
        optimizer = NewtonCG(groups, 1e-3 if how == "argument" else 1.0, model=model)
        if how == "scheduler":
            schedulers.OneCycleLR(optimizer, 1e-3, 10)
        for step in range(6):
            if how == "by hand":
                optimizer.param_groups[0]["lr"] = 1e-3 * min(1, (step + 1) / 3)
            MLP.run(model, optimizer, [step])

    with pytest.warns(UserWarning, match="looks like a rate for AdamW") as caught:
        train()
    assert len(caught) == 1


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("by_hand", [False, True])
def test_a_warm_up_to_one_does_not_warn(by_hand):
    model = MLP.model()
    optimizer, rates = NewtonCG(model), [0, 1e-4, 1e-3, 1e-2, 1, 1e-3, 1e-3, 0]
    scheduler = None if by_hand else schedulers.LambdaLR(optimizer, [*rates, 0].__getitem__)
    for step, rate in enumerate(rates):
        if by_hand:
            optimizer.param_groups[0]["lr"] = rate
        MLP.run(model, optimizer, [step])
        if scheduler:
            scheduler.step()


@pytest.mark.parametrize(("name", "value"), [("betas", (0.9, 0.99)), ("eps", 1e-8), ("fused", 1)])
def test_adamws_arguments_are_to_be_dropped(name, value):
    with pytest.raises(TypeError, match=f"drop {name}"):
        NewtonCG(MLP.model(), **{name: value})
    with pytest.raises(TypeError, match=f"drop {name}"):
        NewtonCG([{"params": MLP.model().parameters(), name: value}])


@pytest.mark.parametrize("warm_up", [False, True])
def test_one_group_with_a_rate_for_adamw_warns(warm_up):
    model = MLP.model()
    optimizer = NewtonCG(model.head)
    optimizer.add_param_group({"params": model.body.parameters(), "lr": 2e-5})
    if warm_up:
        schedulers.LambdaLR(optimizer, lambda step: step / 1000)
    with pytest.warns(UserWarning, match="2e-05, which looks like a rate for AdamW"):
        MLP.run(model, optimizer, 2)


@pytest.mark.parametrize("scheduled", [False, True])
def test_steps_shorten_by_themselves_only_without_a_scheduler(scheduled):
    model = MLP.model()
    optimizer = NewtonCG([{"params": model.parameters(), "role": "matrix"}])
    if scheduled:
        schedulers.StepLR(optimizer, 1000)
    sizes = [report.step_size for report in MLP.run(model, optimizer, 39)]
    expected = 1 if scheduled else (130 / 138) ** 0.5  # No refresh lies between these two steps.
    assert sizes[38] / sizes[30] == pytest.approx(expected)
    assert optimizer.param_groups[0]["step_size"] == sizes[38]
