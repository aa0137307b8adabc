"""JSON as programs and labelling tools write it."""

import json

import pytest

from newtoncg.data.corpora.inputs import read_inputs
from newtoncg.data.corpora.read_examples import read_examples
from newtoncg.data.options import ReadOptions
from newtoncg.data.tables.opening import open_table
from newtoncg.errors import InputError

GROUPS = {
    "billing": ["I was charged twice", "Why did my bill go up", "Send the receipt"],
    "login": ["I cannot sign in", "The link has expired", "My password fails"],
}
PAIRS = [(text, label) for label, texts in GROUPS.items() for text in texts]
RECORDS = [{"text": text, "label": label} for text, label in PAIRS]
MARK = "\ufeff"


def lines(records, **style):
    return "".join(json.dumps(record, **style) + "\n" for record in records)


def task(number, text, *choices):
    """Return a record of Label Studio, with an annotation for each choice."""
    annotations = [
        {
            "completed_by": number % 2,
            "result": [{"value": {"choices": [choice]}, "from_name": "topic", "type": "choices"}],
            "was_cancelled": False,
        }
        for choice in choices
    ]
    return {"id": number, "annotations": annotations, "data": {"text": text}, "drafts": []}


@pytest.fixture
def write(tmp_path):
    def write(content, name="data"):
        text = content if isinstance(content, str) else json.dumps(content)
        (tmp_path / name).write_text(text, encoding="utf-8")
        return tmp_path / name

    return write


def pairs(path, **options):
    examples = read_examples(path, ReadOptions(**options))
    return list(zip(examples.texts, examples.labels, strict=True))


SAME = {
    "joined files with marks": MARK + lines(RECORDS[:2]) + MARK + lines(RECORDS[2:]),
    "joined without a line end": lines(RECORDS[:2]).strip() + MARK + lines(RECORDS[2:]),
    "joined arrays": lines([RECORDS[:2], RECORDS[2:]]),
    "a comment above lines": "# Exported today\n" + lines(RECORDS),
    "a comment above a list": "// Exported today\n" + json.dumps(RECORDS, indent=1),
    "jq": lines(RECORDS, indent=2),
    "jq, lists": lines(PAIRS, indent=2),
    "pandas split": {
        "columns": ["verdict", "text"],
        "index": list("abcdef"),
        "data": [pair[::-1] for pair in PAIRS],
    },
    "pandas split, numbered": {"columns": [0, 1], "data": PAIRS},
    "two keys deep": {"nlu_data": {"version": 1, "common_examples": RECORDS}},
    "one-element lists": [task(n, *pair) for n, pair in enumerate(PAIRS)],
    "annotators who agree": [task(n, text, *[label] * 2) for n, (text, label) in enumerate(PAIRS)],
    "patterns": {
        "intents": [
            {"tag": label, "patterns": texts, "responses": [f"We will look into {label} " * 9]}
            for label, texts in GROUPS.items()
        ]
    },
    "a list called text": [{"intent": label, "text": texts} for label, texts in GROUPS.items()],
    "listed objects": [
        {"intent": label, "examples": [{"text": text} for text in texts]}
        for label, texts in GROUPS.items()
    ],
    "classes as keys": GROUPS,
    "words of one text": [{"tokens": text.split(), "label": label} for text, label in PAIRS],
    "parts of one text": [{"text": text.split(" ", 1), "label": label} for text, label in PAIRS],
    "an unused list of texts": [{**record, "comments": GROUPS["login"]} for record in RECORDS],
}


@pytest.mark.parametrize("kind", SAME)
def test_every_shape_gives_the_same_examples(write, kind):
    name = "data" if isinstance(SAME[kind], dict) else "data.jsonl"
    assert pairs(write(SAME[kind], name)) == PAIRS


def test_listed_texts_need_no_spaces(write):
    records = [{"tag": "a", "patterns": ["你好", "早上好"]}, {"tag": "b", "patterns": ["Bye"]}]
    assert pairs(write(records)) == [("你好", "a"), ("早上好", "a"), ("Bye", "b")]


def test_a_flag_chooses_among_lists_of_texts(write):
    path = write([{"tag": "a", "patterns": ["Hi you"], "answers": ["Good day", "Hello there"]}])
    assert pairs(path, text_column=("answers",)) == [("Good day", "a"), ("Hello there", "a")]


def test_each_listed_text_is_answered(write):
    inputs = read_inputs(write(SAME["patterns"]), ReadOptions())
    assert [item.text for item in inputs.items] == [text for text, _ in PAIRS]


@pytest.mark.parametrize("name", ["annotations.result.value.choices", "value.choices", "Choices"])
def test_a_nested_label_can_be_named(write, name):
    assert pairs(write(SAME["one-element lists"]), label_column=name) == PAIRS


def test_annotators_who_disagree_give_no_label(write):
    path = write([*SAME["one-element lists"], task(6, "Which is it", "billing", "login")])
    assert pairs(path) == PAIRS


def test_spans_stay_whole(write):
    spans = [{"start": 0, "end": 3, "label": "PER"}, {"start": 7, "end": 9, "label": "LOC"}]
    record = {"spans": spans[:1], "marks": [{"result": [{"value": span} for span in spans]}]}
    with open_table(write([record]), ReadOptions()) as table:
        assert table.names == ["spans", "marks.result.value"]
        assert list(table.rows) == [(1, [spans[:1], spans])]


@pytest.mark.parametrize("rows", [PAIRS, RECORDS])
@pytest.mark.parametrize("wrap", [dict, lambda lists: {"data": lists}])
def test_sheet_chooses_among_lists(write, rows, wrap):
    path = write(wrap({"version": 1, "train": rows, "test": rows[:4]}))
    with pytest.raises(InputError, match=r"several lists.*--sheet: 1 'train', 2 'test'"):
        pairs(path)
    assert (pairs(path, sheet="Train"), pairs(path, sheet="2")) == (PAIRS, PAIRS[:4])
    with pytest.raises(InputError, match="no list 'dev'"):
        pairs(path, sheet="dev")


def test_sheet_chooses_among_lists_of_bare_texts(write):
    inputs = read_inputs(write(GROUPS), ReadOptions(sheet="login"))
    assert [item.text for item in inputs.items] == GROUPS["login"]


@pytest.mark.parametrize("depth", [100, 600, 5000])
@pytest.mark.parametrize(("opening", "closing"), ["[]", ('{"a":', "}")])
def test_deep_nesting_is_refused_with_the_limit(write, depth, opening, closing):
    deep = f'{{"text": {opening * depth}1{closing * depth}, "label": "a"}}'
    with pytest.raises(InputError, match=r"line 7: .* too deep.*100 levels"):
        pairs(write(lines(RECORDS) + deep))


def test_fields_on_a_line_are_no_records(write):
    with pytest.raises(InputError, match="line 1: not valid JSON"):
        pairs(write('"one","a"\n"two","b"\n', "data.jsonl"))
