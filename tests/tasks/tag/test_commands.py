"""Tagging from the command line and from Python."""

import csv
import json
import shutil
from itertools import count
from pathlib import Path

import numpy as np
import pytest
import torch

import newtoncg
from newtoncg.data.tagged.sentences import Sentence
from newtoncg.tasks.families.run import prepare
from newtoncg.tasks.settings import TrainSettings
from newtoncg.tasks.spec import Data
from newtoncg.tasks.tag.linear.solver import CrfSolver
from newtoncg.training.checkpoint import Checkpoints
from tests.tagged import write_conll

TAGGERS = Path(__file__).parents[2] / "fixtures" / "taggers"
CRF = TAGGERS / "v1" / "crf"
SMALL = ["--embeddings", "random", "--width", 16, "--batch-size", 8]


@pytest.fixture
def data(tmp_path):
    return write_conll(tmp_path / "data.tsv")


def found(entities):
    return [(each["text"], each["label"]) for each in entities]


def placed(entity):
    return {name: value for name, value in entity.items() if name != "probability"}


@pytest.mark.parametrize("folder", sorted(TAGGERS.glob("*/*")), ids=lambda path: path.name)
def test_released_taggers_answer_as_they_did(folder):
    recorded, tagger = json.loads((folder / "answers.json").read_text()), newtoncg.load(folder)
    for text, entities in recorded["entities"].items():
        (answer,) = tagger.predict([text])
        assert list(map(placed, answer)) == list(map(placed, entities))
        assert all(0 < each["probability"] < 1 for each in answer)
    scores = tagger.scorer.scores([["we", "met", "Zoë", "4"]])
    torch.testing.assert_close(
        torch.from_numpy(scores), torch.tensor(recorded["scores"]), atol=1e-3, rtol=0
    )


def test_the_default_needs_no_flags_and_finds_new_names(cli, data, tmp_path):
    summary = cli("inspect", data, "--json").json
    assert (summary["task"], summary["rows"]) == ("tag", 40)
    assert summary["labels"] == {"PER": 40, "LOC": 40}
    assert "entity F1 1.000" in cli("train", data, "--out", tmp_path / "m").out
    (entities,) = newtoncg.load(tmp_path / "m").predict(["we met Ute in Bonn today."])
    assert found(entities) == [("Ute", "PER"), ("Bonn", "LOC")]


@pytest.mark.parametrize("learnt", ["'", "\u2019"])
def test_apostrophes_are_alike_except_to_a_released_tagger(cli, tmp_path, learnt):
    rows = [(f"{n} had Bell{learnt}s palsy", [[6, 18, "ILL"]]) for n in range(10)]
    rows += [(f"{n} had Bell-s palsy", []) for n in range(10)]
    (path := tmp_path / "a.jsonl").write_text(
        "\n".join(json.dumps({"text": t, "label": s}) for t, s in rows)
    )
    assert cli("train", path, "--out", tmp_path / "m").status == 0
    texts = [f"1 had Bell{mark}s palsy" for mark in "'\u2019\u02bc"]
    answers = newtoncg.load(tmp_path / "m").predict(texts)
    assert list(map(found, answers)) == [[(text[6:], "ILL")] for text in texts]
    assert len({entity["probability"] for (entity,) in answers}) == 1
    curly = Sentence(texts[1], [])
    assert newtoncg.load(CRF).as_read([curly]) == [curly]


def test_probabilities_are_calibrated_on_the_validation_entities(cli, tmp_path):
    """The tagger never saw an exception, but half of the validation's entities are wrong."""
    for name, every in ("a", 1), ("b", 2):
        rows = (
            {"text": f"Ada won {name}{n}", "label": [[0, 3, "PER"]] * (n % every == 0)}
            for n in range(99)
        )
        (tmp_path / f"{name}.jsonl").write_text("\n".join(map(json.dumps, rows)))
    flags = "--validation", tmp_path / "b.jsonl", "--out", tmp_path / "m"
    assert cli("train", tmp_path / "a.jsonl", *flags).status == 0
    ((entity,),) = newtoncg.load(tmp_path / "m").predict(["Ada won b100"])
    assert entity["probability"] == pytest.approx(0.5, abs=0.1)


def test_evaluate_counts_an_unknown_type_as_missed(cli, tmp_path):
    path = tmp_path / "test.jsonl"
    path.write_text(
        json.dumps({"text": "Ada flew to Oslo.", "label": [[0, 3, "PER"], [4, 8, "V"]]})
    )
    scores = cli("evaluate", CRF, path, "--json").json
    names = "rows", "f1", "precision", "recall", "accuracy", "unseen_labels"
    assert [scores[name] for name in names] == [1, 0.5, 0.5, 0.5, 0.6, ["V"]]
    assert found(scores["mistakes"][0]["missed"]) == [("flew", "V")]
    assert cli("evaluate", CRF, path).out.startswith("Entity F1  0.500 (looking up")


def test_offsets_count_the_line_as_it_was_given(cli):
    lines = ["  \xa0Zoe\u0308 van  Dam flew to Oslo. ", "", "\u200b"]
    first, *others = cli("predict", CRF, "--json", stdin="\n".join(lines) + "\n").json_lines
    assert list(map(placed, first["entities"])) == [
        {"start": 3, "end": 16, "text": "Zoe\u0308 van  Dam", "label": "PER"},
        {"start": 25, "end": 29, "text": "Oslo", "label": "LOC"},
    ]
    assert others == [{"entities": []}] * 2
    assert cli("predict", CRF, stdin="Ada flew to Oslo.").out == "Ada (PER 0-3)\tOslo (LOC 12-16)\n"
    assert "limit of 1,000,000" in cli("predict", CRF, stdin="a" * 1_000_001).err


def test_predict_takes_tables_and_conll(cli, data, tmp_path):
    (table := tmp_path / "in.csv").write_text('id,text\n7," Ada flew to Oslo."\n')
    assert cli("predict", CRF, table, "--out", tmp_path / "out.csv").status == 0
    (row,) = csv.DictReader((tmp_path / "out.csv").read_text("utf-8-sig").splitlines())
    assert [each["start"] for each in json.loads(row["entities"])] == [1, 13]
    assert len(cli("predict", CRF, data, "--json").json_lines) == 40


def test_an_entity_divides_no_given_token():
    text, tokens = "Ada's flew to Oslo", [(0, 5), (6, 10), (11, 13), (14, 18)]
    (spans,) = newtoncg.load(CRF).find([Sentence(text, [], tokens)])
    assert spans == [(0, 5, "PER"), (14, 18, "LOC")]


def test_plain_tags_are_one_for_each_token(cli, tmp_path):
    (path := tmp_path / "pos.txt").write_text("big A\nred A\nU.S. N\n. P\n\nred A\ncat N\n! P\n")
    assert cli("train", path, "--out", tmp_path / "m").status == 0
    (entities,) = newtoncg.load(tmp_path / "m").predict(["big red U.S. ."])
    assert found(entities) == [("big", "A"), ("red", "A"), ("U.S.", "N"), (".", "P")]


def test_a_resumed_crf_is_the_unbroken_one(cli, data, tmp_path, monkeypatch):
    flags = "train", data, "--validation", data, "--limit", 6, "--out"
    assert cli(*flags, tmp_path / "whole").status == 0
    steps, step = count(1), CrfSolver.step

    def interrupted(solver):
        if next(steps) == 10:
            raise KeyboardInterrupt
        step(solver)

    with monkeypatch.context() as patch:
        patch.setattr(CrfSolver, "step", interrupted)
        patch.setattr(Checkpoints, "due", lambda _: True)
        assert "--resume" in cli(*flags, tmp_path / "broken").err
    assert cli(*flags, tmp_path / "broken", "--resume", "--seed", 1).status != 0
    assert cli(*flags, tmp_path / "broken", "--resume").status == 0
    whole, broken = (newtoncg.load(tmp_path / name).scorer for name in ("whole", "broken"))
    assert np.array_equal(whole.weight, broken.weight)


@pytest.mark.usefixtures("no_pictures")
def test_a_network_learns_and_can_be_tuned_to_a_new_type(cli, data, tmp_path):
    flags = "--model", "lstm", "--epochs", 6, "--max-length", 7, *SMALL, "--json"
    report = cli("train", data, "--out", tmp_path / "m", *flags).json
    assert report["validation"]["f1"] > 0.8
    assert report["cached_fraction"] == 1
    data.write_text(data.read_text("utf-8").replace("today\tO", "today\tB-DAY"), "utf-8")
    flags = "--init-from", tmp_path / "m", "--epochs", 1, "--optimizer", "sgd", "--json"
    assert cli("train", data, "--out", tmp_path / "tuned", *flags).json["validation"]["f1"] > 0.6
    assert newtoncg.load(tmp_path / "tuned").labels == ["DAY", "LOC", "PER"]


def test_pretrained_reads_past_the_encoders_length(cli, data, tmp_path):
    from tests.fixtures.make_models import write_encoder

    write_encoder(tmp_path / "encoder")
    flags = "--model", "pretrained", "--embeddings", tmp_path / "encoder", "--json"
    assert cli("train", data, "--out", tmp_path / "m", *flags).json["validation"]["f1"] == 1
    (entities,) = newtoncg.load(tmp_path / "m").predict(["we met Ada in Oslo today. " * 9])
    assert found(entities) == [("Ada", "PER"), ("Oslo", "LOC")] * 9


def test_many_types_take_few_weights(cli, tmp_path):
    names = [(f"Aa{n * 7919}", f"Bb{n * 104729}") for n in range(65)]
    lines = (
        f"{verb} O\n{a} B-T{n}\n{b} I-T{n}\n\n"
        for verb in ("see", "meet")
        for n, (a, b) in enumerate(names)
    )
    (path := tmp_path / "many.conll").write_text("".join(lines))
    assert cli("train", path, "--out", tmp_path / "m").status == 0
    tagger = newtoncg.load(tmp_path / "m")
    answers = tagger.predict([f"ask {a} {b}" for a, b in names])
    assert list(map(found, answers)) == [
        [(" ".join(name), f"T{n}")] for n, name in enumerate(names)
    ]
    assert tagger.scorer.weight.nnz < np.prod(tagger.scorer.weight.shape) / 2


def test_compare_gets_networks_that_start_alike(data):
    settings = TrainSettings(task="tag", model="mlp", embeddings="random")
    tasks = prepare(Data(str(data)), settings)
    assert (tasks.train_rows, tasks.validation_rows) == (36, 4)
    assert tasks.make().validate() == tasks.make().validate() != tasks.make(seed=1).validate()


def test_validation_takes_whole_passages_with_their_copies(tmp_path):
    rows = [{"text": f"A {n % 400}", "label": [[0, 1, "X"]]} for n in range(500)]
    (path := tmp_path / "a.jsonl").write_text("\n".join(map(json.dumps, rows)))
    corpus = prepare(Data(str(path)), TrainSettings(task="tag"))
    train, held = (
        {int(w[1]) // 5 for w in part.words} for part in (corpus.training, corpus.validation)
    )
    assert (len(held), train & held) == (8, set())


@pytest.mark.parametrize("change", [{"states": ["O", "S-a"]}, {"states": ["a"]}, {"scheme": "x"}])
def test_a_damaged_folder_is_named(tmp_path, change):
    manifest = shutil.copytree(CRF, tmp_path / "m") / "model.json"
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | change))
    with pytest.raises(ValueError, match="damaged"):
        newtoncg.load(tmp_path / "m")


def test_a_released_checkpoint_with_curly_quotes_goes_on_as_it_began(cli, tmp_path):
    """The loss is that of an unbroken run, in the release that wrote the checkpoint."""
    data = write_conll(tmp_path / "curly.conll")
    data.write_text(data.read_text("utf-8").replace("Eli", "O\u2019Neil"), "utf-8")
    shutil.copytree(Path(__file__).parents[2] / "fixtures/checkpoints/v2/tagger", tmp_path / "m")
    flags = "--model=gru --embeddings=random --width=4 --epochs=4 --optimizer=adam --dropout=0"
    run = cli("train", data, *flags.split(), "--out", tmp_path / "m", "--resume", "--json")
    assert "Resuming after step 3" in run.err
    assert run.json["history"][-1]["validation"]["loss"] == pytest.approx(1.610154, 1e-4)
    assert not newtoncg.load(tmp_path / "m").straightens
