from dataclasses import replace

import pytest
import torch

import newtoncg
from newtoncg.models.linear import Head, per_class


@pytest.fixture
def scorer(saved_models):
    return newtoncg.load(saved_models / "ngram").scorer


def test_the_telling_word_comes_first(scorer):
    assert scorer.explain("What TENNIS today?", 1, k=3)[0][0] == "tennis"
    assert {ngram for ngram, _ in scorer.explain("下雨", 2, k=3)} == {"下", "雨", "下雨"}
    assert scorer.explain("", 0, k=3) == []


def test_lifts_add_up_to_the_logit(scorer):
    weight = scorer.head.weight[:, :1].abs()
    weight[[column for column, name in scorer._names(" a ").items() if not name]] = 0
    scorer = replace(scorer, head=Head(weight, torch.zeros(1)))
    lifts = [lift for _, lift in scorer.explain("No more soup, please", 1, k=1000)]
    assert lifts == sorted(lifts, reverse=True)
    logit = per_class(scorer.logits(["No more soup, please"]))[0, 1].item()
    assert sum(lifts) == pytest.approx(logit, rel=1e-5)
    assert scorer.explain("No more soup, please", 0, k=1000) == []


def test_a_text_scores_the_same_in_any_company(scorer):
    texts = ["rain", "", "\ud800", "soup " * 110_000, "足球"]
    alone = torch.cat([scorer.logits([text]) for text in texts])
    assert torch.equal(scorer.logits(texts), alone)
