import pytest

from newtoncg.experiments.execute import execute
from newtoncg.experiments.plan import rates_around, search_rates
from newtoncg.experiments.records import Run, best_of
from tests.planted import Bowl

RUN = Run(optimizer="torch.optim.SGD", epochs=0.5, decay=False, points=5, batch_size=2)


def search(rates, widen=4):
    results = search_rates(lambda run: execute(run, Bowl()), RUN, rates, widen)
    return [result.run.lr for result in results], best_of(results).run.lr


def test_rates_are_about_three_times_apart():
    assert rates_around(3e-3) == [3e-4, 1e-3, 3e-3, 1e-2, 3e-2]
    assert rates_around(0.1 / 3) == [3e-3, 1e-2, 3e-2, 1e-1, 3e-1]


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
