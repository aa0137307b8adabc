"""Scores and continuations, against plain passes over each context."""

import json
import math
from dataclasses import replace

import numpy as np
import pytest
import torch

import newtoncg
from newtoncg.data.corpora.documents import read_documents
from newtoncg.data.options import NO_OPTIONS
from newtoncg.tasks.language_model.decoding import draw_tokens
from tests.fixtures.make_language_models import FOLDER, answers, facts


@pytest.fixture(scope="module", params=["gpt", "pretrained"])
def model(request):
    return newtoncg.load(FOLDER / "v1" / request.param, device="cpu")


@torch.no_grad()
def next_logits(model, ids):
    return model.network(torch.tensor([ids]))[0, -1].double()


def draw(model, prompts, **changes):
    options = {"window": model.window, "end": model.end, "temperature": 0, "first": None}
    options |= {"tokens": model.tokenizer.get_vocab_size(), **changes}
    generators = np.random.default_rng(0).spawn(len(prompts))
    return draw_tokens(model.network, torch.tensor(prompts), generators, **options)


@pytest.mark.parametrize("folder", sorted(FOLDER.glob("*/*")), ids=lambda folder: folder.name)
def test_released_models_answer_as_they_did(folder):
    assert answers(folder) == json.loads((folder / "continuations.json").read_text())


@pytest.mark.parametrize("window", [1, 5, 16])
def test_each_token_is_scored_once_with_at_least_half_a_window(model, tmp_path, window):
    text = "the 鱼 drinks honey.\n" + facts(2)
    (tmp_path / "a.txt").write_bytes(text.encode())
    ids = [model.end, *model.tokenizer.encode(text).ids]
    nats, end = 0, min(window, len(ids) - 1)
    for place in range(1, len(ids)):
        if place > end:
            end = min(end + math.ceil(window / 2), len(ids) - 1)
        logits = next_logits(model, ids[max(end - window, 0) : place])
        nats -= logits.log_softmax(0)[ids[place]].item()
    scores = replace(model, window=window).score(read_documents(tmp_path / "a.txt", NO_OPTIONS))
    assert scores["tokens"] == len(ids) - 1
    assert scores["loss"] == pytest.approx(nats / scores["tokens"], 1e-4)
    assert scores["bits_per_byte"] == pytest.approx(nats / math.log(2) / len(text.encode()), 1e-4)


def test_greedy_tokens_from_the_cache_are_those_of_plain_passes_past_the_window(model):
    ids = model.tokenizer.encode("the bee").ids
    (drawn,), start = draw(model, [ids], max_tokens=40), 0
    for _ in range(40):
        if len(ids) - start > 16:
            start = len(ids) - 9
        ids.append(next_logits(model, ids[start:]).argmax().item())
    assert drawn == ids[-40:]


def test_tokens_are_drawn_with_the_tempered_probabilities(model):
    ids = model.tokenizer.encode("milk.\nthe").ids
    drawn = draw(model, [ids] * 2000, max_tokens=1, temperature=1.5, end=-1)
    expected = (next_logits(model, ids) / 1.5).softmax(0).numpy()
    shares = np.bincount(np.ravel(drawn), minlength=len(expected)) / 2000
    assert np.abs(shares.cumsum() - expected.cumsum()).max() < 0.04  # Kolmogorov's 1% bound.


def test_the_end_token_ends_only_its_own_row(model):
    prompts = [model.tokenizer.encode(text).ids for text in ("the cat", "the bee")]
    cat, bee = draw(model, prompts, max_tokens=3)
    assert draw(model, prompts, max_tokens=3, end=cat[1]) == [cat[:1], bee]


def test_a_sample_depends_on_the_seed_and_not_on_other_prompts(model):
    def predict(prompts, seed):
        return model.predict(prompts, temperature=2, max_tokens=12, seed=seed)

    _, first, second = predict(["the cat", "the bee", "the bee"], 1)
    assert predict(["the bee"], 1) == [first] != predict(["the bee"], 2)
    assert first != second


def test_prompts_may_end_in_a_space_or_be_long_or_broken(model):
    prompts = ["the cat", "the cat ", facts(5000) + "the cat", "\ud83d the cat"]
    plain, spaced, long, _ = model.predict(prompts, temperature=0, max_tokens=2)
    assert plain == long == " " + spaced == " drinks milk"
    with pytest.raises(ValueError, match="temperature"):
        model.predict(prompts, temperature=-1)
