"""A task can state rules of its own for the columns that it needs."""

import pytest

from newtoncg.data.options import NO_OPTIONS
from newtoncg.data.schema.columns import Kind, Schema, best, first_fit
from newtoncg.data.schema.roles import choose_texts
from newtoncg.data.tables.rows import Table
from newtoncg.errors import InputError

NAMES = ["id", "premise", "hypothesis", "similarity", "topics"]
ROWS = [
    (1, [1, "a dog runs in the park", "an animal is outside", "4,5", ["pets", "sport"]]),
    (2, [2, "two men are cooking rice", "nobody is in the kitchen", "1,2", ["food"]]),
    (3, [3, "a child reads a book", "a child is reading", "4,8", []]),
]


@pytest.fixture
def schema():
    return Schema(Table("data", NAMES, iter(ROWS), {}), ROWS, NO_OPTIONS)


def test_the_first_rule_that_any_column_passes_decides(schema):
    kinds = Kind.DATE, Kind.FRACTION, Kind.NUMBER
    found = first_fit(schema.columns, *(lambda c, kind=kind: c.kind is kind for kind in kinds))
    assert schema.only(found, "the score", "--label-column").name == "similarity"


def test_a_rule_sees_lists_as_the_format_gave_them(schema):
    found = best(schema.columns, lambda c: sum(isinstance(cell, list) for cell in c.cells))
    assert [column.name for column in found] == ["topics"]


def test_a_column_that_is_taken_leaves_the_other_as_the_text(schema):
    with pytest.raises(InputError, match="2 'premise' and 3 'hypothesis' could each be the text"):
        choose_texts(schema, None)
    second = schema.columns[2]
    assert [column.name for column in choose_texts(schema, second).joined] == ["premise"]


def test_no_fit_names_the_flag_and_lists_the_columns(schema):
    message = "(?s)no column looks like the date. Choose with --date.*4 'similarity': '4,5'"
    with pytest.raises(InputError, match=message):
        schema.only([], "the date", "--date")
