import json
from itertools import chain
from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from sentence_transformers import SentenceTransformer

import newtoncg
from newtoncg.data.corpora.matches import Matches
from newtoncg.data.corpora.split import plain, split_matches
from newtoncg.data.options import ReadOptions
from newtoncg.tasks.embed.embedder import Embedder
from newtoncg.tasks.families.run import prepare
from newtoncg.tasks.saved import save
from newtoncg.tasks.searching import open_encoder
from newtoncg.tasks.settings import TrainSettings
from newtoncg.tasks.spec import Data
from tests.fixtures.make_search import PROBES
from tests.matches import PAIRS, write_matches, write_records, write_sentence_encoder

pytestmark = pytest.mark.usefixtures("no_pictures")

TEXTS = ["the soup!", "rain", "no fog.", "we goal match tennis", "we goal tennis", "goal " * 40]
PROMPTS = {"query": "what ", "document": "the we ", "other": "no "}


@pytest.fixture(scope="module")
def start(tmp_path_factory):
    return write_sentence_encoder(tmp_path_factory.mktemp("encoder"))


def stock(folder):
    return Embedder(open_encoder(str(folder), "cpu", []))


@pytest.mark.parametrize(
    ("pooling", "stated", "dense"),
    [
        ({}, {}, False),
        ({"pooling_mode_cls_token": True}, {"prompts": PROMPTS}, True),
        ({"include_prompt": False}, {"prompts": PROMPTS, "default_prompt_name": "other"}, False),
        ({"pooling_mode": ["lasttoken", "mean_sqrt_len_tokens", "max"]}, {}, False),
        ({"pooling_mode": "weightedmean"}, {"truncate_dim": 5}, True),
    ],
)
def test_vectors_are_those_of_sentence_transformers(cli, tmp_path, pooling, stated, dense):
    folder = write_sentence_encoder(tmp_path / "stock", pooling, stated, dense)
    save(stock(folder), tmp_path / "model", {})
    assert cli("export", tmp_path / "model", "--out", tmp_path / "export").status == 0
    for source in folder, tmp_path / "export":
        peer = SentenceTransformer(str(source), device="cpu")
        ways = {"default": peer.encode, "query": peer.encode_query}
        for role, encode in (ways | {"document": peer.encode_document}).items():
            expected = encode(TEXTS, normalize_embeddings=True)
            for model in stock(source), newtoncg.load(tmp_path / "model"):
                np.testing.assert_allclose(model.predict(TEXTS, role), expected, atol=1e-5)


def test_figures_are_those_of_a_plain_ranking(start):
    model, (queries, texts) = stock(start), map(list, zip(*PAIRS[:30], strict=True))
    scores = model.predict(queries) @ model.predict([*texts, "no soup"]).T
    ranks = 1 + (-scores).argsort(1).argsort(1).diagonal()
    figures = model.figures(Matches(queries, [(text, "NO  soup") for text in texts]))
    loss = torch.nn.functional.cross_entropy(20 * torch.tensor(scores), torch.arange(30))
    expected = [30, 31, (ranks == 1).mean(), (ranks <= 10).mean(), (1 / ranks).mean(), loss.item()]
    assert list(figures.values()) == pytest.approx(expected, rel=1e-4)


def test_a_query_may_find_any_of_its_texts_but_wins_no_tie(start):
    either = Matches(["soup", "Soup"], [("soup",), ("rain",)])
    assert stock(start).figures(either)["recall_at_1"] == 1
    assert stock(start).figures(Matches(["soup"], [("zebra", "yak")]))["mrr"] == 0.5


@pytest.mark.parametrize("tune", ["all", "lora"])
def test_tuning_learns_and_the_saved_model_is_the_one_reported(cli, tmp_path, start, tune):
    data, out = write_matches(tmp_path / "pairs.jsonl"), tmp_path / "model"
    flags = "--embeddings", start, "--validation", data, "--tune", tune, "--batch-size", 16
    report = cli("train", data, *flags, "--out", out, "--json").json
    assert report["tuning_helped"]
    assert report["after"]["mrr"] > 1.2 * report["before"]["mrr"]
    scores = cli("evaluate", out, data, "--json").json
    assert scores == pytest.approx(report["validation"], abs=1e-4)
    lines = cli("predict", out, "--json", stdin="soup\n\n").json_lines
    vectors = newtoncg.load(out).predict(["soup", ""])
    np.testing.assert_allclose([line["vector"] for line in lines], vectors, atol=1e-6)
    again = cli("train", data, "--init-from", out, "--epochs", 1, "--out", tmp_path / "again")
    assert "Before tuning: recall at 1" in again.out
    assert "After tuning: recall at 1" in again.out


def test_the_starting_encoder_is_kept_if_tuning_harms(cli, tmp_path, start):
    data = write_matches(tmp_path / "pairs.jsonl")
    same = write_matches(tmp_path / "same.jsonl", [(text, text) for _, text in PAIRS])
    flags = "--embeddings", start, "--validation", same, "--epochs", 1, "--lr", 300
    run = cli("train", data, *flags, "--out", tmp_path / "model", "--json")
    assert "the starting encoder is kept" in run.err
    assert run.json["validation"] == run.json["before"]
    saved = newtoncg.load(tmp_path / "model")
    assert (saved.predict(TEXTS) == stock(start).predict(TEXTS)).all()


def test_rows_that_share_a_text_are_not_each_other_s_negatives(tmp_path, start):
    rows = [
        ("soup", "bread", ""),
        ("cheese", "Bread", ""),  # the same text
        ("soup", "goal", ""),  # the same query
        ("rain", "snow", "goal"),  # another's text as its wrong one
        ("wind", "fog", ""),
        ("fog", "tennis", ""),  # another's text as its query
    ]
    names = "anchor", "positive", "negative"
    data = write_records(tmp_path / "d.jsonl", [dict(zip(names, r, strict=True)) for r in rows])
    settings = TrainSettings(task="embed", embeddings=str(start), validation=data)
    task, model = (
        prepare(Data(str(data), ReadOptions(pair_column="2")), settings).make(),
        stock(start),
    )
    others = [
        "snow fog tennis",
        "goal snow fog tennis",
        "fog tennis",
        "goal bread fog tennis",
        "bread goal snow",
        "bread goal snow",
    ]
    askers = [
        "rain wind fog",
        "rain wind fog",
        "cheese rain wind fog",
        "soup cheese wind fog",
        "soup cheese soup rain",
        "soup cheese soup rain",
    ]

    def loss(text, right, wrong):
        logits = 20 * model.predict([*right, *wrong.split()]) @ model.predict([text])[0]
        return np.logaddexp.reduce(logits) - np.logaddexp.reduce(logits[: len(right)])

    losses = [loss(q, [t], wrong) for (q, t, _), wrong in zip(rows, others, strict=True)]
    right = [["soup", "cheese"]] * 2 + [[query] for query, *_ in rows[2:]]
    losses += [loss(row[1], *each) for row, *each in zip(rows, right, askers, strict=True)]
    assert task.loss(np.arange(6)).item() == pytest.approx(np.mean(losses), rel=1e-4)


words = st.builds("{}{}".format, st.sampled_from("aA"), st.integers(0, 40))


@given(st.lists(st.lists(words, min_size=2, max_size=4), min_size=1, max_size=60))
def test_no_text_is_on_both_sides_of_the_split(rows):
    matches = Matches([row[0] for row in rows], [tuple(row[1:]) for row in rows])
    train, held = split_matches(matches, 0.2, 0)
    ours, theirs = ({*map(plain, chain(side.texts, *side.labels))} for side in (train, held))
    assert ours
    assert not ours & theirs


def test_negatives_from_other_rows_cost_no_row():
    labels = [(f"text {n // 2}", f"text {(n // 2 + 1) % 50}") for n in range(100)]
    train, held = split_matches(Matches([f"query {n}" for n in range(100)], labels), 0.1, 0)
    assert (len(train), len(held)) == (90, 10)


@pytest.mark.parametrize(
    ("pairs", "flags", "message"),
    [
        (PAIRS, ["--tune", "head"], "needs --tune lora or all"),
        (PAIRS, ["--batch-size", 1], "--batch-size over 1"),
        ([(query, "The one answer.") for query, _ in PAIRS], [], "two different texts"),
    ],
)
def test_what_cannot_learn_is_refused(cli, tmp_path, pairs, flags, message):
    run = cli("train", write_matches(tmp_path / "d.jsonl", pairs), *flags, "--out", tmp_path / "m")
    assert (run.status, message in run.err) == (2, True)


@pytest.mark.parametrize("folder", sorted(Path(__file__).parents[2].glob("fixtures/encoders/*")))
def test_stored_encoders_answer_as_they_did(folder):
    expected = json.loads((folder / "answers.json").read_bytes())
    np.testing.assert_allclose(newtoncg.load(folder).predict(PROBES, "query"), expected, atol=1e-5)
