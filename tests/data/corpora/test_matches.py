import csv
import json

import pytest

from newtoncg.data.corpora.matches import read_matches
from newtoncg.data.options import ReadOptions
from newtoncg.errors import InputError
from newtoncg.tasks import registry
from newtoncg.tasks.spec import Data
from tests.matches import write_records

QUERIES = [f"How much is part {n}?" for n in range(12)]
TEXTS = [f"Part {n} costs a lot of money." for n in range(12)]
WRONG = [f"Part {n} is not for sale." for n in range(12)]


@pytest.fixture
def table(tmp_path):
    def write(name="d.jsonl", **columns):
        rows = list(zip(*columns.values(), strict=True))
        if name.endswith(".jsonl"):
            return write_records(
                tmp_path / name, [dict(zip(columns, r, strict=True)) for r in rows]
            )
        with (tmp_path / name).open("w", newline="") as file:
            csv.writer(file).writerows([columns, *rows])
        return tmp_path / name

    return write


@pytest.mark.parametrize("name", ["d.jsonl", "d.csv"])
@pytest.mark.parametrize(
    ("columns", "sides"),
    [
        ({"query": QUERIES, "positive": TEXTS}, [TEXTS]),
        ({"id": range(12), "Passage": TEXTS, "Question": QUERIES}, [TEXTS]),
        ({"negative": WRONG, "anchor": QUERIES, "positive": TEXTS}, [TEXTS, WRONG]),
        (
            {"query": QUERIES, "pos": [[t] for t in TEXTS], "neg": [[w, w] for w in WRONG]},
            [TEXTS, WRONG, WRONG],
        ),
        (
            {"query": QUERIES, "positive": TEXTS, "negative_1": WRONG, "negative_2": WRONG[::-1]},
            [TEXTS, WRONG, WRONG[::-1]],
        ),
        ({"query": QUERIES, "positive_passages": [[{"text": t}] for t in TEXTS]}, [TEXTS]),
    ],
)
def test_usual_keys_need_no_flag(table, name, columns, sides):
    data = Data(str(table(name, **columns)))
    assert registry.choose(None, data) == "embed"
    rows = read_matches(data.source, data.options)
    assert (rows.texts, rows.labels) == (QUERIES, list(zip(*sides, strict=True)))


@pytest.mark.parametrize(
    ("columns", "options"),
    [
        ({"passage": TEXTS, "label": [0, 1] * 6}, {}),
        ({"passage": TEXTS, "useful": ["y", "n"] * 6}, {}),
        ({"positive": TEXTS, "topic": ["a", "b"] * 6}, {}),
        ({"positive": ["yes", "no"] * 6}, {}),
        ({"context": ["customer care", "sales team"] * 6}, {}),
        ({"positive": TEXTS}, {"label_column": "positive"}),
        ({"document": TEXTS}, {"text_column": ("query",)}),
    ],
)
def test_what_may_have_a_label_is_left_to_other_tasks(table, columns, options):
    data = Data(str(table(query=QUERIES, **columns)), ReadOptions(**options))
    assert not registry.find("embed").claims(data)


def test_squad_gives_questions_and_paragraphs(cli, tmp_path):
    qas = [
        [{"id": f"{n}", "question": q, "answers": [{"text": "a lot"}]}] * 2
        for n, q in enumerate(QUERIES)
    ]
    paragraphs = [{"context": t, "qas": q} for t, q in zip(TEXTS, qas, strict=True)]
    (path := tmp_path / "d.json").write_text(
        json.dumps({"data": [{"title": "Parts", "paragraphs": paragraphs}]})
    )
    rows = read_matches(path, ReadOptions())
    assert (rows.texts[::2], rows.labels[::2]) == (QUERIES, [(text,) for text in TEXTS])
    assert cli("inspect", path, "--task", "embed", "--json").json["rows"] == 24
    assert "add --task embed" in cli("inspect", path).err


def test_keywords_that_repeat_are_queries(table):
    data = Data(str(table(query=["shoes", "hats"] * 6, positive=TEXTS)))
    assert registry.choose(None, data) == "embed"
    assert read_matches(data.source, data.options).texts == ["shoes", "hats"] * 6


def test_other_names_go_by_order_or_by_flags(table):
    path = table(de=QUERIES, en=TEXTS)
    assert read_matches(path, ReadOptions()).texts == QUERIES
    assert read_matches(path, ReadOptions(pair_column="de")).texts == TEXTS
    with pytest.raises(InputError, match="--text-column and --pair-column"):
        read_matches(table(a=QUERIES, b=TEXTS, c=WRONG), ReadOptions())


def test_rows_that_do_not_match_or_lack_a_side_are_skipped(table):
    rows = read_matches(
        table(query=QUERIES, passage=[None, *TEXTS[1:]], label=[1, 0] * 6), ReadOptions()
    )
    assert rows.texts == QUERIES[2::2]
    assert rows.skipped[:2] == [(1, "an empty side"), (2, "no match")]


def test_grades_are_not_taken_for_verdicts(table, caplog):
    rows = read_matches(table(query=QUERIES, passage=TEXTS, score=[0, 1, 2] * 4), ReadOptions())
    assert len(rows) == 12
    assert "every row is a match" in caplog.text


def test_two_aligned_files_give_pairs(tmp_path):
    for name, lines in ("queries", QUERIES), ("texts", TEXTS):
        (tmp_path / name).write_text("\n".join(lines), "utf-8")
    read = read_matches(tmp_path / "queries", ReadOptions(), tmp_path / "texts")
    assert (read.texts, read.labels) == (QUERIES, list(zip(TEXTS)))
