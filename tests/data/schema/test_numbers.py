"""A column of numbers that can be read in two ways is refused."""

import json

import pytest

from newtoncg.data.options import NO_OPTIONS
from newtoncg.errors import InputError
from newtoncg.tasks.regress.reading import read_scores


def read(tmp_path, delimiter, cells):
    rows = [f'Some words here {n}{delimiter}"{cell}"\n' for n, cell in enumerate(cells.split())]
    (tmp_path / "a.csv").write_text("".join([f"text{delimiter}score\n", *rows]))
    return read_scores(str(tmp_path / "a.csv"), NO_OPTIONS).labels


@pytest.mark.parametrize(
    ("delimiter", "cells", "message"),
    [
        (";", "993 25.650 12.5 4.051", "line 3: '25.650' could be 25.65 or 25650"),
        (",", "993 25.651 12.5", "line 3: '25.651' could be"),
        (",", "993 25,651 12,5", "line 3: '25,651' could be"),
        (";", "25.650 4.100 12.5", "line 2: '25.650' could be"),
        (";", "25.651 4.051", "could be.*four decimals"),
        ("\t", "25.651 4.051", "could be"),
        ("\t", "25,651 4,051", "could be"),
        (",", "45% 45 12%", "line 3: '45' stands beside percentages such as '45%'"),
        (",", "0.5 2%", "line 2: '0.5' stands beside percentages"),
    ],
)
def test_doubt_is_refused(tmp_path, delimiter, cells, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, delimiter, cells)


@pytest.mark.parametrize(
    ("delimiter", "cells", "values"),
    [
        (",", "25.650 4.051", [25.65, 4.051]),
        (";", "25,650 4,051", [25.65, 4.051]),
        ("\t", "25.650 0.051", [25.65, 0.051]),
        (";", "993 25.650 12,5", [993, 25650, 12.5]),
        (";", "993 25.650 12.5000", [993, 25.65, 12.5]),
        ("\t", "3.665 4.5 1.25 5", [3.665, 4.5, 1.25, 5]),
        (",", "45% 0 12.5%", [0.45, 0, 0.125]),
    ],
)
def test_what_settles_it(tmp_path, delimiter, cells, values):
    assert read(tmp_path, delimiter, cells) == values


def test_numbers_of_json_are_never_in_doubt(tmp_path):
    values = [993, 25.651, 4.051]
    (tmp_path / "a").write_text(json.dumps([{"text": "Some words", "score": v} for v in values]))
    assert read_scores(str(tmp_path / "a"), NO_OPTIONS).labels == values
