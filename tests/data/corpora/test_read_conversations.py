"""Chats and prompts with their answers, in the forms in which people save them."""

import csv
import io
import json

import pytest

from newtoncg.data.corpora.read_conversations import read_conversations, read_prompts
from newtoncg.data.options import NO_OPTIONS, ReadOptions
from newtoncg.errors import InputError

PAIRS = [(f"Is part {n} in stock?", f"Yes, we have {n + 2} of them.") for n in range(6)]


def said(*turns, keys=("role", "content")):
    return [dict(zip(keys, turn, strict=True)) for turn in turns]


def chat(prompt, answer):
    return said(("user", prompt), ("assistant", answer))


def lines(make):
    return "".join(json.dumps(make(*pair)) + "\n" for pair in PAIRS)


def table(header, make, **dialect):
    file = io.StringIO()
    csv.writer(file, **dialect).writerows([header, *(make(*pair) for pair in PAIRS)])
    return file.getvalue()


def in_parts(text):
    return [{"type": "text", "text": text}]


def squad():
    questions = [{"question": q, "id": "x", "answers": [{"text": a}]} for q, a in PAIRS]
    return json.dumps({"data": [{"title": "T", "paragraphs": [{"context": "", "qas": questions}]}]})


CLAIMED = {
    "messages": lines(lambda q, a: {"messages": chat(q, a)}),
    "bare lists": lines(chat),
    "a list of lists": json.dumps([chat(*pair) for pair in PAIRS], indent=1),
    "under a key": json.dumps({"train": [{"messages": chat(*pair)} for pair in PAIRS]}),
    "parts": lines(lambda q, a: {"messages": chat(in_parts(q), in_parts(a)), "tools": []}),
    "capitals": lines(
        lambda q, a: {"Messages": said(("User", q), ("Assistant", a), keys=("Role", "Content"))}
    ),
    "ShareGPT": lines(
        lambda q, a: {"conversations": said(("human", q), ("gpt", a), keys=("from", "value"))}
    ),
    "a last question": lines(lambda q, a: {"messages": chat(q, a) + said(("user", "Thanks"))}),
    "beside its prompt": lines(lambda q, a: {"prompt": q, "messages": chat(q, a)}),
    "JSON in a cell": table(["id", "messages"], lambda q, a: ["x", json.dumps(chat(q, a))]),
    "pandas' lists": table(["messages"], lambda q, a: [repr(chat(q, a))]),
    "Alpaca": lines(lambda q, a: {"output": a, "input": "", "instruction": q, "text": q + a}),
    "Dolly": lines(lambda q, a: {"instruction": q, "context": "", "response": a, "category": "qa"}),
    "completion": table(["Prompt", "Completion"], lambda q, a: [q, f" {a}"], delimiter=";"),
    "TRL": lines(lambda q, a: {"prompt": chat(q, a)[:1], "completion": chat(q, a)[1:]}),
}
FLAGGED = {
    "the answer first": table(["answer", "id", "question"], lambda q, a: [a, "x", q]),
    "no header": "".join(f"{q}\t{a}\n" for q, a in PAIRS),
    "summaries": table(["summary", "article"], lambda q, a: [a, q]),
    "input and output": lines(lambda q, a: {"output": a, "input": q}),
    "SQuAD": squad(),
}


@pytest.fixture
def file(tmp_path):
    def write(text):
        text = text if isinstance(text, str) else "".join(json.dumps(r) + "\n" for r in text)
        (path := tmp_path / "data.txt").write_text(text, "utf-8", newline="")
        return path

    return write


@pytest.mark.parametrize("form", CLAIMED | FLAGGED)
def test_every_form_gives_the_same_conversations(cli, file, form):
    path = file((CLAIMED | FLAGGED)[form])
    wanted = [(("user", q, False), ("assistant", a, True)) for q, a in PAIRS]
    assert read_conversations(path, NO_OPTIONS).chats == wanted
    if form in CLAIMED:
        assert cli("inspect", path, "--json").json["task"] == "respond"


@pytest.mark.parametrize("form", [*CLAIMED, "the answer first", "summaries", "SQuAD"])
def test_predict_is_never_shown_the_answer(file, form):
    items = read_prompts(file((CLAIMED | FLAGGED)[form]), NO_OPTIONS).items
    ends = [item.text[0 if form == "a last question" else -1].content for item in items]
    assert ends == [prompt for prompt, _ in PAIRS]


def test_earlier_turns_and_system_prompts_are_kept(file):
    turns = ("assistant", "Hi"), ("user", "a"), ("assistant", "b"), ("user", "c")
    messages = said(*turns, ("assistant", "d"), ("user", "e"), ("assistant", "f"))
    messages[4]["weight"] = 0
    (read,) = read_conversations(file([{"system": "S", "messages": messages}]), NO_OPTIONS).chats
    assert [turn.content for turn in read] == ["S", "Hi", *"abcdef"]
    assert [turn.content for turn in read if turn.learnt] == ["b", "f"]
    record = {"instruction": "c", "input": "x", "output": "d", "history": [["a", "b"]]}
    (read,) = read_conversations(file([record] * 2), NO_OPTIONS).chats[:1]
    assert [turn.content for turn in read] == ["a", "b", "c\n\nx", "d"]


def test_squad_s_context_comes_first_and_its_other_answers_are_references(file):
    answers = [{"text": ["red", "dark red"]}, {"text": []}]
    records = [{"question": "Which?", "context": "It is red.", "answers": a} for a in answers]
    read = read_conversations(file(records), NO_OPTIONS)
    assert (read.sources, read.targets) == (["It is red.\n\nWhich?"], ["red"])
    assert (read.alternatives, read.skipped) == ([["dark red"]], [(2, "no answer")])


@pytest.mark.parametrize(
    ("record", "cause"),
    [
        ({"messages": [{"role": "assistant", "tool_calls": [{"id": "1"}]}]}, "tool calls"),
        ({"messages": said(("user", "a"), ("tool", "b"), ("assistant", "c"))}, "tool calls"),
        ({"messages": chat("a", "b"), "tools": [{"type": "function"}]}, "tool calls"),
        ({"messages": chat([{"type": "image_url", "image_url": {}}], "b")}, "images"),
        ({"messages": chat("a", "b"), "image": "cat.png"}, "images"),
        ({"messages": said(("narrator", "a"))}, "the role 'narrator'"),
        ({"messages": "hello"}, "must be a list of messages"),
    ],
)
def test_what_cannot_be_learnt_is_refused_with_its_line(cli, file, record, cause):
    run = cli("inspect", file([{"messages": chat(*pair)} for pair in PAIRS] + [record]))
    assert (run.status, "line 7" in run.err, cause in run.err) == (2, True, True)


@pytest.mark.parametrize(
    "make",
    [
        lambda q, a: {"prompt": q, "chosen": a, "rejected": "No."},
        lambda q, a: {"chosen": chat(q, a), "rejected": chat(q, "No.")},
        lambda q, a: {"input": {"messages": chat(q, a)[:1]}, "non_preferred_output": chat(q, a)},
    ],
)
def test_preference_pairs_are_refused(cli, file, make):
    run = cli("inspect", file(lines(make)))
    assert (run.status, "preference pairs" in run.err) == (2, True)


def test_answers_that_were_marked_as_bad_are_not_learnt(file):
    path = file(lines(lambda q, a: {"prompt": q, "completion": a, "label": "3" in q}))
    with pytest.raises(InputError, match="preference pairs"):
        read_conversations(path, NO_OPTIONS)


@pytest.mark.parametrize("task", ["classify", "multilabel", "regress", "language-model"])
@pytest.mark.parametrize("form", ["messages", "Alpaca", "completion"])
def test_no_other_task_reads_them(cli, tmp_path, task, form):
    path = tmp_path / ("data.csv" if form == "completion" else "data.jsonl")
    path.write_text(CLAIMED[form], "utf-8")
    run = cli("inspect", path, "--task", task)
    assert (run.status, "--task respond" in run.err) == (2, True)


def test_a_label_or_a_flag_still_gives_a_classifier(cli, file):
    path = file(lines(lambda q, a: {"prompt": q, "completion": " yes" if "3" in q else " no"}))
    assert cli("inspect", path, "--label-column", "completion", "--json").json["task"] == "classify"
    path = file(lines(lambda q, a: {"prompt": q, "response": a, "label": "3" in q}))
    assert "--pair-column" in cli("inspect", path).err


def test_unusual_names_are_a_header_above_many_sentences_and_a_question_above_few(file):
    text = "".join(f'{q},"{a}"\n' for q, a in PAIRS)
    assert len(read_conversations(file("mr,ref\n" + text * 5), NO_OPTIONS)) == 30
    with pytest.raises(InputError, match="--header"):
        read_conversations(file("mr,ref\n" + text), NO_OPTIONS)


def test_sentences_that_are_named_as_the_label_are_answers(cli, file):
    path = file(FLAGGED["the answer first"])
    assert cli("inspect", path, "--label-column", "answer", "--json").json["task"] == "respond"


def test_among_three_columns_it_asks(file):
    path = file(table(["eins", "zwei", "drei"], lambda q, a: [q, a, a.upper()]))
    with pytest.raises(InputError, match="could each be the prompt"):
        read_conversations(path, ReadOptions(header=True))
    options = ReadOptions(text_column=("1", "3"), label_column="zwei", header=True)
    assert read_conversations(path, options).sources[0].count("\n\n") == 1


@pytest.mark.parametrize(
    "name",
    [
        "chat-messages.jsonl",
        "sharegpt.json",
        "alpaca.json",
        "prompt-completion.jsonl",
        "question-answer.csv",
        "summaries.csv.gz",
        "squad.jsonl",
    ],
)
def test_the_reported_files(shared_data, name):
    read = read_conversations(shared_data / "reported" / name, NO_OPTIONS)
    assert (len(read), read.skipped) == (60, [])
    assert "iron cost" in read.sources[0]
