import pytest
from hypothesis import given
from hypothesis import strategies as st
from seqeval import metrics

from newtoncg.data.tagged.schemes import Row, to_sentences
from newtoncg.data.tagged.sentences import Sentence, Span
from newtoncg.tasks.tag.metrics import score
from newtoncg.tasks.tag.phrases import Phrases

TAGS = st.sampled_from(["O", *(f"{place}-{label}" for place in "BIES" for label in "ab")])


def sentences(tags):
    return to_sentences([Row(["w"] * len(row), row, [1] * len(row)) for row in tags], "")[0]


@given(st.lists(st.lists(st.tuples(TAGS, TAGS), min_size=1), max_size=4))
def test_scores_are_seqevals_even_on_ill_formed_tags(rows):
    rows = [[("B-a", "B-a")], *rows]
    wanted, found = ([[pair[side] for pair in row] for row in rows] for side in (0, 1))
    ours = score(sentences(wanted), [each.spans for each in sentences(found)])
    for name in "f1", "precision", "recall":
        assert ours[name] == pytest.approx(getattr(metrics, f"{name}_score")(wanted, found))


def test_accuracy_counts_tokens():
    wanted, found = [["B-a", "I-a", "O", "B-b"]], [["B-a", "B-a", "O", "B-b"]]
    ours = score(sentences(wanted), [sentences(found)[0].spans])
    assert ours["accuracy"] == metrics.accuracy_score(wanted, found) == 0.75


def test_the_baseline_takes_the_longest_phrase():
    phrases = Phrases.learn([Sentence("New York, York", [Span(0, 8, "a"), Span(10, 14, "b")])])
    assert phrases.find(Sentence("York in New  York", [])) == [(0, 4, "b"), (8, 17, "a")]
