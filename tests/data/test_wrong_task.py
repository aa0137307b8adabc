"""A file given to the wrong task gets a message that names `--task translate`."""

import re
from functools import partial

import pytest

from newtoncg.data.corpora.inputs import read_inputs
from newtoncg.data.corpora.read_examples import read_examples
from newtoncg.data.corpora.read_pairs import read_pairs
from newtoncg.data.options import NO_OPTIONS
from newtoncg.errors import InputError

SENTENCES = [(f"Der Hund {n} läuft weg.", f"The dog {n} runs away.") for n in range(60)]
TEXTS = [source for source, _ in SENTENCES]
WORDS = [(f"{a}{b}en", f"{b}{a}ing") for a in "bdgklm" for b in "aeiou"]
PHRASES = [
    (source, target)
    for target, sources in {
        "Hallo": ["Hello", "Hey", "Hi there"],
        "Danke": ["Thanks", "Thank you", "Cheers"],
        "Tschüss": ["Bye", "Goodbye", "See you"],
        "Ja": ["Yes", "Yeah", "Sure"],
    }.items()
    for source in sources
]


def labelled(labels, count=60):
    return [(text, labels[n % len(labels)]) for n, text in enumerate(TEXTS[:count])]


@pytest.fixture
def table(tmp_path):
    def table(rows):
        path = tmp_path / "data.txt"
        path.write_text("".join("\t".join(row) + "\n" for row in rows), encoding="utf-8")
        return path

    return table


@pytest.mark.parametrize(
    ("rows", "side"),
    [
        (labelled(["pos", "neg"], 6), "targets"),
        (labelled("12345"), "targets"),
        ([row[::-1] for row in labelled(["ham", "spam"])], "sources"),
        ([("text", "intent"), *labelled([f"card {c}" for c in "abcdefghijklmnop"])], "targets"),
    ],
)
def test_labels_given_to_a_translator_draw_a_warning(table, caplog, rows, side):
    assert len(read_pairs(table(rows))) >= len(rows) - 1
    assert f"the {side} look like labels" in caplog.text
    assert "leave out --task translate" in caplog.text


@pytest.mark.parametrize(
    "rows",
    [
        SENTENCES,
        SENTENCES[:2] * 50,
        PHRASES,
        [("source", "target"), *PHRASES * 20],
        labelled(["Thank you.", "Where is the station?"]),
    ],
)
def test_repeated_translations_draw_none(table, caplog, rows):
    read_pairs(table(rows))
    assert not caplog.text


@pytest.mark.parametrize(
    "rows",
    [
        [(f"{label} {text}",) for text, label in labelled("01")],
        [(*row, row[1].upper()) for row in labelled(["abuse", "other"])],
    ],
)
def test_labels_that_a_translator_refuses_point_to_the_flag(table, rows):
    with pytest.raises(InputError, match="leave out --task translate"):
        read_pairs(table(rows))


@pytest.mark.parametrize(
    "rows", [SENTENCES, [("de", "en"), *SENTENCES], WORDS[:20], list(zip(TEXTS[:1]))]
)
def test_pairs_that_a_classifier_refuses_point_to_the_flag(table, rows):
    with pytest.raises(InputError, match="add --task translate"):
        read_examples(table(rows))


@pytest.mark.parametrize("rows", [[("source", "target"), *WORDS], [("text", "label"), *SENTENCES]])
def test_pairs_that_a_classifier_takes_draw_a_warning(table, caplog, rows):
    labels = read_examples(table(rows)).labels
    assert "add --task translate" in caplog.text
    caplog.clear()
    read_examples(table(rows), known_labels=labels)
    read_examples(table(labelled("abcdef")))
    assert not caplog.text


def test_only_a_new_classifier_is_offered_a_pair_or_another_task(table):
    path = table([("sentence1", "sentence2", "label"), *((*pair, "a") for pair in SENTENCES)])
    with pytest.raises(InputError, match="--pair-column"):
        read_examples(path)
    for read in (
        partial(read_examples, path, known_labels=["a"]),
        partial(read_inputs, path, NO_OPTIONS),
        lambda: read_examples(table(zip(TEXTS)), known_labels=["a"]),
    ):
        with pytest.raises(InputError) as refusal:
            read()
        assert not re.search("--(pair-column|task|target)", str(refusal.value))
