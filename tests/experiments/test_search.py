from dataclasses import replace

import pytest

from newtoncg.experiments.execute import execute
from newtoncg.experiments.records import Run, Target
from newtoncg.experiments.search import best_of, rates_around, search_rates
from tests.planted import Bowl

RUN = Run(optimizer="torch.optim.SGD", epochs=0.5, decay=False, points=5, batch_size=2)


def search(rates, run=RUN, **options):
    results = search_rates(lambda run: execute(run, Bowl()), run, rates, **options)
    return [result.run.lr for result in results], best_of(results).run.lr


def test_rates_are_about_three_times_apart():
    assert rates_around(3e-3) == [3e-4, 1e-3, 3e-3, 1e-2, 3e-2]
    assert rates_around(0.1 / 3, 3) == [1e-2, 3e-2, 1e-1]


@pytest.mark.parametrize(
    ("rates", "tried"),
    [
        ([3, 0.3, 1], [0.3, 1, 3]),
        ([0.03, 0.1], [0.03, 0.1, 0.3, 1, 3]),
        ([10, 30], [0.3, 1, 3, 10, 30]),  # Both diverge.
    ],
)
def test_the_search_widens_until_the_best_is_inside(rates, tried):
    assert search(rates) == (tried, 1)


def test_widening_is_limited():
    assert search([1e-4, 3e-4], widen=1) == ([1e-4, 3e-4, 1e-3], 1e-3)


def test_with_a_target_the_soonest_wins_whatever_its_loss():
    # Rate 0.4 ends lower, at 0.065 after two steps, than rate 0.5 does after one.
    assert search([0.4, 0.5], replace(RUN, target=Target("loss", 0.13)), widen=0)[1] == 0.5
