import pytest

from newtoncg.data.corpora.read_examples import read_examples
from newtoncg.data.options import ReadOptions
from newtoncg.errors import InputError
from newtoncg.tasks.multilabel.reading import read_label_sets
from newtoncg.tasks.regress.reading import read_scores

LINES = "It was good, very good\n\nA bad film\nNot good at all\n"
TABLE = ',review\n7,"It was good, very good"\n3,\n9,A bad film\n1,Not good at all\n'


@pytest.fixture
def read(tmp_path):
    def read(texts, labels, reader=read_examples, **flags):
        first = tmp_path / ("x.csv" if texts.startswith(",") else "x.txt")
        second = tmp_path / ("y.csv" if texts.startswith(",") else "y.txt")
        first.write_bytes(texts.encode())
        second.write_bytes(labels.encode())
        return reader(str(first), ReadOptions(labels=str(second), **flags))

    return read


@pytest.mark.parametrize(
    ("texts", "labels"),
    [
        (LINES, "1\n1\n0\n0\n"),
        (LINES + "\n", "\ufeff1\r\n1\r\n0\r\n0"),
        (LINES, "Label\n1\n1\n0\n0\n\n"),
        ("text\n" + LINES, "liked\n1\n1\n0\n0\n"),
        (TABLE, "1\n1\n0\n0\n"),
        (TABLE, "0\n1\n1\n0\n0\n"),
        (TABLE, "liked\n1\n1\n0\n0\n"),
        (TABLE, ",liked\n7,1\n3,1\n9,0\n1,0\n"),
        (TABLE, "id;label\n7;1\n3;1\n9;0\n1;0\n"),
    ],
)
def test_rows_pair_by_position_and_an_empty_text_shifts_nothing(read, texts, labels):
    examples = read(texts, labels)
    assert examples.texts == ["It was good, very good", "A bad film", "Not good at all"]
    assert examples.labels == ["1", "0", "0"]
    assert len(examples.skipped) == 1


@pytest.mark.parametrize(
    ("texts", "labels", "message"),
    [
        (LINES, "1\n1\n0\n", "4 texts, but .* 3 rows"),
        (LINES, "1\n1\n0\n0\n1\n", "4 texts, but .* 5 rows"),
        (TABLE, "1\n1\n0\n0\n1\n", "4 texts, but .* 5 rows"),
        (LINES, "label\n1\n0\n0\n", "4 texts, but .* 3 rows"),
        (TABLE, ",liked\n1,0\n3,1\n7,1\n9,0\n", "different orders"),
        (TABLE, "fun,sad\n1,0\n1,1\n0,1\n0,0\n", "--label-column"),
        (LINES, "", "no rows"),
    ],
)
def test_files_that_may_not_match_are_refused(read, texts, labels, message):
    with pytest.raises(InputError, match=message):
        read(texts, labels)


def test_several_labels_numbers_and_pairs(read):
    assert read(LINES, "a,b\na\nb\na\n", read_label_sets).labels == [("a", "b"), ("b",), ("a",)]
    assert read(LINES, "1.5\n2\n-3\n4\n", read_scores).labels == [1.5, -3, 4]
    pairs = read(
        ",a,b\n0,A cat,A pet\n1,A dog,A car\n", "yes\nno\n", text_column=("a",), pair_column="b"
    )
    assert (pairs.texts, pairs.labels) == (["A cat\0A pet", "A dog\0A car"], ["yes", "no"])
