from collections import Counter

from hypothesis import given
from hypothesis import strategies as st

from newtoncg.data.corpora.split import hold_out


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
