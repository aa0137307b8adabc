import csv
import random
from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from newtoncg.data.corpora.documents import read_documents
from newtoncg.data.corpora.split import PassageSplit, apart_from, deal, hold_out, plain
from newtoncg.data.options import NO_OPTIONS
from newtoncg.data.text.pairing import join_pair
from tests.toy import write_rows


def distinct(labels):
    return [f"text {row}" for row in range(len(labels))]


@given(
    rows=st.lists(st.tuples(st.text("aAb ", max_size=3), st.sampled_from("xyz")), min_size=1),
    share=st.floats(0.01, 0.99),
    seed=st.integers(0, 9),
)
def test_no_text_is_on_both_sides_and_every_class_is_trained(rows, share, seed):
    texts, labels = zip(*rows, strict=True)
    held = hold_out(texts, labels, share, seed)
    kept = set(range(len(rows))) - held
    words = [tuple(text.lower().split()) for text in texts]
    assert not {words[row] for row in held} & {words[row] for row in kept}
    assert {labels[row] for row in kept} == set(labels)


def test_each_class_gives_its_share():
    labels = ["a"] * 900 + ["b"] * 90 + ["c"] * 10 + ["lone"]
    held = hold_out(distinct(labels), labels, 0.1, seed=0)
    assert Counter(labels[row] for row in held) == {"a": 90, "b": 9, "c": 1}


def test_small_classes_give_their_share_together():
    labels = [str(row // 3) for row in range(300)]
    assert len(hold_out(distinct(labels), labels, 0.1, seed=0)) == 30


def test_a_tiny_file_spares_one_row_if_it_can():
    assert len(hold_out(distinct("aab"), "aab", 0.1, seed=0)) == 1
    assert hold_out(distinct("ab"), "ab", 0.1, seed=0) == set()


def test_the_seed_decides():
    labels = "ab" * 50
    first, again, other = (hold_out(distinct(labels), labels, 0.2, seed) for seed in (0, 0, 1))
    assert first == again != other


def texts_of(texts, rows):
    return {plain(side) for row in rows for side in texts[row].split("\0")}


def assert_apart(texts, held):
    kept = apart_from(texts, [row for row in range(len(texts)) if row not in held], held)
    assert not texts_of(texts, held) & texts_of(texts, kept)


LABELS = [st.sampled_from("xyz"), st.floats(0, 1), st.tuples(st.sampled_from("xyz"))]
SIDE = st.builds(str.format, st.sampled_from(["a {}", "A  {}"]), st.integers(0, 60))


@given(st.data(), st.sampled_from(LABELS), st.booleans(), st.integers(0, 9), st.integers(1, 3))
def test_no_text_is_on_both_sides_for_any_task(data, label, paired, seed, neighbours):
    text = st.builds(join_pair, SIDE, SIDE) if paired else SIDE
    rows = data.draw(st.lists(st.tuples(text, label), min_size=1, max_size=10))
    texts, labels = zip(*rows, strict=True)
    for held in (
        hold_out(texts, labels, 0.3, seed, neighbours),
        *deal(texts, labels, 3, classes=False),
    ):
        assert not texts_of(texts, held) & texts_of(texts, {*range(len(rows))} - {*held})


SHAPES = {
    "first shared": [(f"q{n // 5}", f"a{n}") for n in range(60)],
    "second shared": [(f"q{n}", f"a{n // 5}") for n in range(60)],
    "swapped": [(f"{'ab'[n % 2]}{n // 2}", f"{'ba'[n % 2]}{n // 2}") for n in range(60)],
    "one chain": [(f"t{n}", f"t{n + 1}") for n in range(300)],
    "others' answers": [(f"q{n // 2}", f"a{(n // 2 + n % 2 * 7) % 150}") for n in range(300)],
}


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("shape", SHAPES)
def test_linked_pairs_are_validated_and_share_no_text(shape, seed):
    texts = [join_pair(*pair) for pair in SHAPES[shape]]
    labels = random.Random(seed).choices("xy", k=len(texts))
    held = hold_out(texts, labels, 0.1, seed)
    assert 0.05 < len(held) / len(texts) < 0.2
    for rows in held, *deal(texts, labels, 5, classes=True):
        assert_apart(texts, rows)


def write_pairs(path, rows):
    with path.open("w", newline="") as file:
        csv.writer(file).writerows([("first", "second", "label"), *rows])
    return path, "--text-column", "first", "--pair-column", "second", "--out", path.parent / "m"


def words(rng, count):
    return ["".join(rng.choices("abcdefghijklm ", k=40)).strip() for _ in range(count)]


@pytest.mark.parametrize("shape", ["shared", "swapped", "chained"])
def test_coin_flips_validate_at_about_a_half(cli, tmp_path, shape):
    rng = random.Random(0)
    texts, flips = words(rng, 600), rng.choices("xy", k=300)
    rows = {
        "shared": [(texts[n // 4], texts[300 + n], flips[n // 4]) for n in range(300)],
        "swapped": [(texts[n], texts[n ^ 1], flips[n // 2]) for n in range(300)],
        "chained": [(texts[n // 3], texts[300 + (n + 1) // 3], flips[n // 3]) for n in range(300)],
    }
    run = cli("train", *write_pairs(tmp_path / "a.csv", rows[shape]), "--json")
    assert run.json["cross_validation"]["accuracy"] < 0.7
    assert (run.json["fitted_rows"], "also training" in run.err) == (300, False)


def test_a_few_topics_cannot_be_held_out_and_train_says_so(cli, tmp_path):
    rows = [
        (f"topic {n % 2}", text, "xyz"[n % 3]) for n, text in enumerate(words(random.Random(0), 60))
    ]
    run = cli("train", *write_pairs(tmp_path / "a.csv", rows), "--json")
    assert run.json["validation"]["rows"] == 6
    assert "6 of its texts are also training texts" in run.err


@pytest.mark.parametrize("name", ["rows.csv", "lines.txt"])
@pytest.mark.parametrize("copies", [2, 10])
def test_repeats_in_running_text_stay_on_one_side(tmp_path, name, copies):
    rng = random.Random(0)
    lines = [f"line {text}." for text in words(rng, 600 // copies)] * copies
    rng.shuffle(lines)
    (tmp_path / name).write_text("text\n" * name.endswith("csv") + "\n".join(lines) + "\n")
    split = PassageSplit(read_documents(tmp_path / name, NO_OPTIONS), None, 0.1, 0)
    kept, held = (
        [line for passage in split.side(held=held) for line in passage.text.split("\n") if line]
        for held in (False, True)
    )
    assert sorted(kept + held) == sorted(lines)
    assert not {*kept} & {*held}
    assert 30 <= len(held) <= 90


@given(st.text("ab \n\r\t\x85", min_size=1, max_size=400))
def test_splitting_running_text_loses_no_character(tmp_path_factory, text):
    (path := tmp_path_factory.mktemp("text") / "a.txt").write_text(text, "utf-8")
    documents = read_documents(path, NO_OPTIONS)
    passages = PassageSplit(documents, None, 0, 0).side(held=False)
    assert "".join(p.text for p in passages) == "".join(p.text for p in documents.passages())


def test_a_validation_text_that_overlaps_draws_a_warning(cli, tmp_path):
    texts = words(random.Random(0), 40)
    train, held = (
        write_rows(tmp_path / n, [(t, "x") for t in part])
        for n, part in (("a.csv", texts[:30]), ("b.csv", texts[25:]))
    )
    flags = "--task", "language-model", "--width", 8, "--layers", 1, "--epochs", 1
    run = cli("train", train, *flags, "--validation", held, "--out", tmp_path / "m")
    assert "b.csv: 5 of its texts are also training texts" in run.err


def test_a_text_of_short_lines_keeps_their_copies_together(tmp_path):
    lines = [f"good day {n}" for n in range(200)] * 3
    random.Random(0).shuffle(lines)
    (path := tmp_path / "a.txt").write_text("\n".join(lines) + "\n")
    (other := tmp_path / "b.txt").write_text("good day 7\nbad day\ngood day 9\n")
    split = PassageSplit(read_documents(path, NO_OPTIONS), None, 0.1, 0)
    kept, held = (
        {line for passage in split.side(held=held) for line in passage.text.split("\n") if line}
        for held in (False, True)
    )
    assert (kept & held, kept | held, len(held) > 10) == (set(), set(lines), True)
    assert split.count_shared(read_documents(other, NO_OPTIONS)) == 2
