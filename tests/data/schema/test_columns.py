"""A column's kind follows from its cells, whatever its name."""

import pytest

from newtoncg.data.schema.columns import Column, Kind


@pytest.mark.parametrize(
    ("cells", "kind"),
    [
        (["", None, " ", float("nan")], Kind.EMPTY),
        (["2024-05-01", "3/1/2026 9:00", "5 Jan 2024"], Kind.DATE),
        ([0.25, "3,5", "4"], Kind.FRACTION),
        ([250.0, "7", "n/a"], Kind.NUMBER),
        (["eebbqej1", "https://a.b/c", "ann@example.com"], Kind.CODE),
        (["a fine film", "a dull play", "ok"], Kind.PROSE),
        (["体验是我的创新", "今天天气很好"], Kind.PROSE),
        (["cat", "New York", "null"], Kind.WORDS),
        (["card not working"] * 3 + ["lost or stolen"] * 3, Kind.WORDS),
    ],
)
def test_kinds(cells, kind):
    assert Column(0, "text", cells).kind is kind


@pytest.mark.parametrize(("rows", "repeats"), [(10, True), (40, False)])
def test_one_repeat_counts_only_among_few_rows(rows, repeats):
    assert Column(0, "", [*range(rows), 0]).repeats is repeats
