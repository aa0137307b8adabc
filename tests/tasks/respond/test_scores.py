"""The figures of `evaluate`, against plain ways to get them."""

from functools import cache

import pytest
from hypothesis import given
from hypothesis import strategies as st

from newtoncg.tasks.respond.scores import compare, rouge_l

WORDS = st.lists(st.sampled_from(["a", "b", "çé", "4"]), min_size=1, max_size=12).map(tuple)


@cache
def common(first, second):
    if not (first and second):
        return 0
    if first[0] == second[0]:
        return 1 + common(first[1:], second[1:])
    return max(common(first[1:], second), common(first, second[1:]))


@given(WORDS, WORDS)
def test_rouge_l_is_the_f1_of_the_longest_common_subsequence(first, second):
    wanted = 2 * common(first, second) / (len(first) + len(second))
    assert rouge_l(" ".join(first).upper(), ", ".join(second)) == pytest.approx(wanted)


def test_any_reference_may_be_the_right_one():
    references = [["One two three four.", "It is five to six."], ["我们有三个"]]
    assert compare(["It is five to six.", "我们有三个"], references) == pytest.approx(
        {"exact_match": 1, "bleu": 100, "rouge_l": 1}
    )
    figures = compare(["it is  five to six", "我们没有"], references)
    assert (figures["exact_match"], figures["rouge_l"]) == pytest.approx((0.5, (1 + 6 / 9) / 2))
