import pytest
import torch

import newtoncg

ROYALS = "man 1 0 0\nwoman 0 1 0\nking 1 0 1\nqueen 0 1 1\n[red]\x1b 1 0.1 0\n-ish -1 0 0\n"


@pytest.fixture
def file(tmp_path):
    (tmp_path / "royals.txt").write_text(ROYALS)
    return tmp_path / "royals.txt"


def test_nearest(cli, file):
    found = cli("vectors", "nearest", file, "--top-k", 1, "--json", "--", "woman", "-ish").json
    assert found["woman"] == [{"word": "queen", "similarity": pytest.approx(0.5**0.5)}]
    assert found["-ish"][0]["similarity"] == 0
    assert r"[red]\x1b" in cli("vectors", "nearest", file, "man").out


def test_analogy(cli, file):
    found = cli("vectors", "analogy", file, "man", "king", "woman", "--json").json
    assert found["king - man + woman"][0]["word"] == "queen"


@pytest.mark.parametrize("kind", ["gru", "mlp"])
def test_a_saved_model_gives_its_own_table(cli, saved_models, kind):
    scorer = newtoncg.load(saved_models / kind).scorer
    found = cli("vectors", "nearest", saved_models / kind, "Soup", "--top-k", 999, "--json").json
    soup, rain = (
        scorer.network.embedding.weight[scorer.tokenizer.token_to_id(word)]
        for word in ("soup", "rain")
    )
    similarities = {entry["word"]: entry["similarity"] for entry in found["Soup"]}
    assert similarities["rain"] == pytest.approx(
        torch.cosine_similarity(soup, rain, 0).item(), abs=1e-6
    )
    assert not {"soup", "[PAD]", "[UNK]"} & {*similarities}


def test_bad_usage(cli, file, saved_models):
    for source, message in [
        (file, "no vector for 'duke'"),
        (file.with_name("missing.vec"), "no such file"),
        (saved_models / "ngram", "has no word vectors"),
    ]:
        run = cli("vectors", "nearest", source, "duke")
        assert run.status == 2
        assert message in run.err


def test_a_file_in_cp1252(cli, shared_data):
    command = (
        "vectors",
        "nearest",
        shared_data / "vectors" / "glove.6B.50d-head.txt",
        "two",
        "--json",
    )
    assert "line 218" in cli(*command).err
    assert cli(*command, "--encoding", "cp1252").json["two"][0]["word"] == "three"
