import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import pearsonr, spearmanr

import newtoncg
from newtoncg.data.schema.numbers import read_numbers, readings
from newtoncg.errors import InputError
from newtoncg.tasks.regress.metrics import figures
from newtoncg.tasks.regress.regressor import Scale
from tests.toy import TOPICS, toy_rows, write_rows


def scored(values):
    return [(text, values[list(TOPICS).index(topic)]) for text, topic in toy_rows()]


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["3,5", "4", "-0,25", "1,234"], [3.5, 4, -0.25, 1.234]),
        (["1.234", "2.345", "5"], [1.234, 2.345, 5]),
        (["993", "1.0050", "1.382"], [993, 1.005, 1.382]),
        (["1.234", "1.234,5", "12 000"], [1234, 1234.5, 12000]),
        (["1,234", "$1,234.50", "\u22122e3", ".5"], [1234, 1234.5, -2000, 0.5]),
        (["3.5", "3,5", "\uff13\uff0e\uff15"], [3.5] * 3),
    ],
)
def test_a_column_decides_its_decimal_mark(cells, values):
    assert read_numbers(cells, str) == values


@pytest.mark.parametrize(
    ("cells", "cause"),
    [
        (["2", "1,234"], "1.234 or 1234"),
        (["993 €", "1.005 €"], "1.005 or 1005"),
        (["2", "1e999"], "the limit"),
    ],
)
def test_a_doubtful_number_is_refused(cells, cause):
    with pytest.raises(InputError, match=f"^1: .*{cause}"):
        read_numbers(cells, str)


@given(st.floats(-1e99, 1e99), st.text("0123456789.,-e% $"))
def test_any_float_reads_back_and_no_cell_raises(value, junk):
    assert readings(repr(value))["."] == readings(repr(value).replace(".", ","))[","] == value
    assert readings(junk).keys() <= {".", ","}


def test_the_figures_are_scipy_s():
    answers, values = np.random.default_rng(0).integers(0, 9, (2, 50)).astype(float)
    result = figures(answers, values, Scale.of(values))
    assert result["pearson"] == pytest.approx(pearsonr(answers, values)[0])
    assert result["spearman"] == pytest.approx(spearmanr(answers, values)[0])
    assert result["rmse"] == pytest.approx(np.sqrt(np.mean((answers - values) ** 2)))
    assert result["baseline_rmse"] == pytest.approx(values.std())
    assert figures(answers * 0, values, Scale.of(values))["pearson"] is None


@pytest.mark.parametrize(("origin", "unit"), [(0, 1e-200), (1e12, 1), (-1e90, 1e90)])
def test_the_scale_of_the_targets_does_not_matter(cli, tmp_path, origin, unit):
    data = write_rows(tmp_path / "data.csv", scored([origin + unit * n for n in (0, 1, 3)]))
    assert cli("train", data, "--task", "regress", "--out", tmp_path / "model").status == 0
    answers = np.array(
        newtoncg.load(tmp_path / "model").predict(["the pear", "the zinc", "the oak"])
    )
    np.testing.assert_allclose((answers - origin) / unit, [0, 1, 3], atol=0.3)


def test_many_fractions_need_a_flag_and_stars_do_not(cli, tmp_path):
    rows = [(text, n % 30 / 7) for n, (text, _) in enumerate(toy_rows())]
    data = write_rows(tmp_path / "data.csv", [*rows, ("one more text", "NA")])
    run = cli("inspect", data)
    assert run.status != 0
    assert "add --task regress; if they are codes of classes, add --task classify" in run.err
    assert len(cli("inspect", data, "--task", "classify", "--json").json["labels"]) == 31
    assert cli("inspect", data, "--task", "regress", "--json").json["skipped"] == 1
    for values in [1, 2, 5], ["250.0", "401.9", "428.0"]:
        assert cli("inspect", write_rows(data, scored(values)), "--json").json["task"] == "classify"


def test_ordered_classes_get_a_mean_absolute_error(cli, tmp_path):
    data = write_rows(tmp_path / "data.csv", scored(["1 star", "2 stars", "5 stars"]))
    cli("train", data, "--out", tmp_path / "model")
    write_rows(data, scored(["2 stars", "2 stars", "1 star"]))
    scores = cli("evaluate", tmp_path / "model", data, "--json").json
    assert (scores["mae"], scores["baseline_mae"]) == pytest.approx((5 / 3, 1 / 3))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("text,score\nA fine film,4\nA dull film,1,5\nIt was long,2\n", "line 3: the comma in 1,5"),
        ("text,score\nA fine film,4\nA dull film,4\n", "every row has the value 4"),
        ("text,label\nA fine film,good\nA dull film,bad\n", "no column looks like the number"),
    ],
)
def test_what_cannot_be_learned_is_refused(cli, tmp_path, content, message):
    (data := tmp_path / "data.csv").write_text(content)
    assert message in cli("train", data, "--task", "regress", "--out", tmp_path / "model").err
