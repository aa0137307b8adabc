from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

import newtoncg
from newtoncg.data.ngrams.counts import Vocabulary
from newtoncg.data.ngrams.cutting import normalize
from newtoncg.data.ngrams.tfidf import weigh
from newtoncg.inference.scorers.arrays import ArrayHead
from newtoncg.inference.scorers.ngram import NgramScorer
from newtoncg.models.linear import per_class


@pytest.fixture
def scorer(saved_models):
    return newtoncg.load(saved_models / "ngram").scorer


def test_the_telling_word_comes_first(scorer):
    assert scorer.explain("What TENNIS today?", 1, k=3)[0][0] == "tennis"
    assert {ngram for ngram, _ in scorer.explain("下雨", 2, k=3)} == {"下", "雨", "下雨"}
    assert scorer.explain("", 0, k=3) == []


def test_lifts_add_up_to_the_logit(scorer):
    weight = abs(scorer.head.weight[:, :1])
    weight[[column for column, name in scorer._names(" a ").items() if not name]] = 0
    scorer = replace(scorer, head=ArrayHead(weight, np.zeros(1, np.float32)))
    lifts = [lift for _, lift in scorer.explain("No more soup, please", 1, k=1000)]
    assert lifts == sorted(lifts, reverse=True)
    logit = per_class(scorer.logits(["No more soup, please"]))[0, 1].item()
    assert sum(lifts) == pytest.approx(logit, rel=1e-5)
    assert scorer.explain("No more soup, please", 0, k=1000) == []


def test_a_text_scores_the_same_in_any_company(scorer):
    texts = ["rain", "", "\ud800", "soup " * 110_000, "足球"]
    alone = torch.cat([scorer.logits([text]) for text in texts])
    assert torch.equal(scorer.logits(texts), alone)


ANY = st.characters(min_codepoint=1)  # Cleaning leaves no NUL.
TEXTS = st.text("aB1_ ,\n\x01\u0301\u200dé下の😀\ud800", max_size=12) | st.text(ANY, max_size=6)


@settings(max_examples=40, deadline=None, derandomize=True)
@given(st.lists(TEXTS, min_size=1, max_size=6), st.sampled_from([1, 3]))
def test_one_by_one_and_in_a_batch_texts_score_as_training_weighs_them(texts, columns):
    rng, normal = np.random.default_rng(0), [normalize(text) for text in texts]
    units = ("word", 2), ("character", 5)
    vocabularies = [Vocabulary.learn(normal[::2], *unit, 1, 1000)[0] for unit in units]
    scales = [rng.random(len(each.keys), np.float32) for each in vocabularies]
    weight = rng.standard_normal((sum(map(len, scales)), columns), np.float32)
    scorer = NgramScorer(vocabularies, scales, ArrayHead(weight, np.ones(columns, np.float32)))
    features = weigh([each.count(normal) for each in vocabularies], scales).toarray()
    alone = np.concatenate([scorer.scores([text]) for text in texts])
    np.testing.assert_allclose(alone, features @ weight.astype(float) + 1, atol=1e-5)
    np.testing.assert_array_equal(scorer.scores(texts * 17)[: len(texts)], alone)
