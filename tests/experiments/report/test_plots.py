import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from newtoncg.experiments.report import plots
from newtoncg.experiments.report.entries import Entry
from tests.experiments.made import result, tuned, untuned


def lines(figure):
    return [line.get_xydata() for line in figure.axes[0].lines]


@given(st.integers(1, 100), st.floats(-5, 5), st.floats(-5, 5))
def test_smoothing_leaves_a_trend_where_it_is(count, start, slope):
    values = start + slope * np.arange(count)
    assert plots.smoothed(values) == pytest.approx(values, abs=1e-9)


def test_each_seed_is_drawn_raw_and_their_mean_smoothed():
    first, second, mean = lines(plots.curves([untuned(0.3, 0.5)], "validation_loss", "seconds"))
    assert first.tolist() == [[10, 0.9], [20, 0.3], [30, 0.8]]
    assert second[1, 1] == 0.5
    assert mean[:, 1] == pytest.approx([0.9, (0.9 + 0.4 + 0.8) / 3, 0.8])


def test_a_blow_up_does_not_flatten_the_other_curves():
    wild = Entry("sgd", [result(1, 50, diverged=True)])
    figure = plots.curves([untuned(0.3), wild], "validation_loss", "epoch")
    assert figure.axes[0].get_ylim()[1] < 3
    assert lines(figure)[-1].tolist() == [[2, 1]]  # The cross, on the upper edge.


@pytest.mark.parametrize(("which", "level"), [("final", 0.8), ("best", 0.3)])
def test_rates_show_the_search_beside_the_optimizer_that_had_none(which, level):
    flat, search, cross = lines(plots.rates([untuned(0.3), tuned(0.4)], which))
    assert flat[:, 1].tolist() == [level, level]
    np.testing.assert_equal(search, [[1e-4, 0.7], [1e-3, 0.4], [1e-2, np.nan]])
    assert cross[0, 0] == 1e-2


def test_a_curve_does_not_hide_an_equal_one():
    entries = [untuned(0.3), untuned(0.3, name="twin"), untuned(0.4, name="other")]
    (axes,) = plots.curves(entries, "validation_loss", "epoch").axes
    assert [line.is_dashed() for line in axes.lines if line.get_zorder() == 3] == [0, 1, 0]
