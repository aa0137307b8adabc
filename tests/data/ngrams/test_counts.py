import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.feature_extraction.text import CountVectorizer

from newtoncg.data.ngrams import counts
from newtoncg.data.ngrams.counts import Vocabulary
from newtoncg.data.ngrams.cutting import normalize

TEXTS = st.lists(st.text("abé ,我🙂", max_size=20).map(normalize), max_size=8)


def characters_within_words(text):
    ngrams = (text[i : i + n] for n in range(1, 6) for i in range(len(text) - n + 1))
    return [ngram for ngram in ngrams if " " not in ngram[1:-1]]


def columns(matrix):
    """The two sides order their columns differently."""
    return sorted(matrix.toarray().T.tolist())


@pytest.mark.parametrize(("unit", "longest"), [("word", 2), ("character", 5)])
@given(texts=TEXTS, unseen=TEXTS, chunk=st.sampled_from([1, 25, 1000]))
def test_counts_match_scikit_learn(unit, longest, texts, unseen, chunk):
    texts = [" a b ", " a b a ", *texts]
    words = {"token_pattern": r"[abé]+|\S", "ngram_range": (1, 2)}
    options = words if unit == "word" else {"analyzer": characters_within_words}
    reference = CountVectorizer(min_df=2, **options).fit(texts)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(counts, "_CHUNK_CHARACTERS", chunk)
        vocabulary, learned = Vocabulary.learn(texts, unit, longest, fewest=2, most=10_000)
        counted = vocabulary.count(texts + unseen)
    assert columns(learned) == columns(reference.transform(texts))
    assert columns(counted) == columns(reference.transform(texts + unseen))


def test_more_texts_than_a_key_can_number():
    _, learned = Vocabulary.learn([" a "] * 70_000 + [" b b "] * 2, "word", 1, 2, 10)
    assert sorted(learned.sum(axis=0)) == [4, 70_000]
    assert np.array_equal(learned.sum(axis=1), [1] * 70_000 + [2, 2])


def test_a_full_vocabulary_keeps_the_commonest():
    vocabulary, _ = Vocabulary.learn([" a b c ", " a b c ", " c a ", " a "], "word", 1, 2, most=2)
    assert vocabulary.count([" a ", " b ", " c "]).sum(axis=1).tolist() == [1, 0, 1]
