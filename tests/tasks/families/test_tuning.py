"""Fine-tuning tiny encoders and language models, and exporting them to stock transformers."""

import csv
import json
import shutil
import signal
from itertools import count
from pathlib import Path

import numpy as np
import pytest
import torch
import transformers
from tokenizers import Tokenizer, processors

import newtoncg
from newtoncg.errors import InputError
from newtoncg.tasks.settings import TrainSettings
from newtoncg.training import loop
from tests.fixtures.make_language_models import FOLDER, PROMPTS, facts, write_causal
from tests.fixtures.make_models import PROBES, ROWS, WORDS, state_usage, write_encoder
from tests.fixtures.make_scoring_models import MODELS, TABLES
from tests.tagged import write_conll

pytestmark = pytest.mark.usefixtures("no_pictures")

PRETRAINED = ["--model", "pretrained", "--embeddings", "encoder"]
TEXTS = [
    *(text for text in PROBES if len(text) < 100),
    " cafe\u0301\xa0\ufeffsoup\n",
    "rain [CLS] goal",
]
WRITERS = FOLDER / "v1"


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    torch.manual_seed(0)
    write_encoder("encoder")
    for name, rows in (TABLES | {"topics": ROWS}).items():
        with Path(f"{name}.csv").open("w", encoding="utf-8", newline="") as file:
            csv.writer(file).writerows([["text", *["other"] * (name == "pairs"), "label"], *rows])


def exported(cli, folder, task="text-classification"):
    run = cli("export", folder, "--out", "exported")
    assert run.status == 0, run.err
    assert task in run.out
    return transformers.pipeline(task, "exported", device="cpu")


def piped(pipeline, inputs, labels):
    answers = pipeline(inputs, top_k=None, truncation=True, batch_size=3)
    return np.array([[{e["label"]: e["score"] for e in row}[k] for k in labels] for row in answers])


def weights(folder):
    return newtoncg.load(folder).scorer.network.inner.base_model.state_dict()


@pytest.mark.parametrize("tune", ["lora", "all"])
def test_an_encoder_learns_and_is_exported_with_its_temperature(cli, tune):
    write_encoder("encoder", [*WORDS, "米", "下"])
    before = transformers.AutoModel.from_pretrained("encoder").state_dict()
    with Path("held.csv").open("w", encoding="utf-8", newline="") as file:
        wrong = [(f"{text} the", "food") for text, label in ROWS[::15] if label != "food"]
        csv.writer(file).writerows([["text", "label"], *ROWS, *wrong])  # so as to be too sure
    flags = "--tune", tune, "--batch-size", 12, "--validation", "held.csv", "--out", "m", "--json"
    report = cli("train", "topics.csv", *PRETRAINED, *flags).json
    shutil.rmtree("encoder")
    accuracy = cli("evaluate", "m", "held.csv", "--json").json["accuracy"]
    assert accuracy == report["validation"]["accuracy"] > 0.7
    assert report["optimizer"] == "newton-cg"
    moved = {name for name, each in weights("m").items() if not torch.equal(each, before[name])}
    assert "encoder.layer.0.output.dense.weight" in moved
    assert ("embeddings.word_embeddings.weight" in moved) == (tune == "all")
    model = newtoncg.load("m")
    assert abs(model.temperature - 1) > 0.05
    found = piped(exported(cli, "m"), TEXTS, model.labels)
    np.testing.assert_allclose(found, model.predict_proba(TEXTS), atol=1e-5)


def test_a_pair_is_one_input_of_two_segments_and_is_exported_so(cli):
    tokenizer = Tokenizer.from_file("encoder/tokenizer.json")
    tokenizer.post_processor = processors.BertProcessing(("!", 7), ("[CLS]", 2))
    tokenizer.normalizer = None
    tokenizer.save("encoder/tokenizer.json")
    state_usage(Path("encoder"), {}, {"do_lower_case": True, "max_seq_length": 12})
    flags = "--tune", "all", "--pair-column", "other", "--epochs", 1, "--out", "m"
    assert cli("train", "pairs.csv", *PRETRAINED, *flags).status == 0
    run = cli("train", "pairs.csv", *PRETRAINED, *flags, "--overwrite", "--max-length", 4)
    assert "at least 5 to hold a pair" in run.err
    model = newtoncg.load("m")
    (short,), long = model.scorer.encode(["THE\0we", "the " * 20 + "\0" + "we " * 20])
    assert (short.T.tolist(), max(map(len, long))) == ([[2, 3, 7, 4, 7], [0, 0, 0, 1, 1]], 12)
    pairs = [
        (a, b)
        for a in TEXTS
        for b in TEXTS
        if b and len(model.scorer.encode([f"{a}\0{b}"])[0]) == 1
    ]
    assert len(pairs) > 10
    inputs = [{"text": first, "text_pair": second} for first, second in pairs]
    found = piped(exported(cli, "m"), inputs, model.labels)
    np.testing.assert_allclose(found, model.predict_proba(pairs), atol=1e-5)


def test_several_labels_are_exported_with_their_thresholds(cli):
    model, pipeline = newtoncg.load(MODELS / "v1/tuned"), exported(cli, MODELS / "v1/tuned")
    found = piped(pipeline, TEXTS, model.labels)
    np.testing.assert_allclose(found, model.predict_proba(TEXTS), atol=1e-5)
    assert list(pipeline.model.config.thresholds.values()) == model.thresholds


def test_a_regressor_is_exported_in_its_own_unit(cli):
    flags = "--task", "regress", "--tune", "lora", "--epochs", 1, "--out", "m"
    assert cli("train", "numbers.csv", *PRETRAINED, *flags).status == 0
    found = piped(exported(cli, "m"), TEXTS, ["value"])[:, 0]
    np.testing.assert_allclose(found.clip(0, 3), newtoncg.load("m").predict(TEXTS), atol=1e-5)


def test_a_tagger_learns_in_windows_and_goes_on_to_a_new_type(cli):
    data = write_conll(Path("data.tsv"))
    write_encoder("encoder", sorted({*data.read_text("utf-8").lower().split(), "saint", "-"}))
    flags = "--tune", "all", "--batch-size", 8, "--out", "m", "--json"
    assert cli("train", data, *PRETRAINED, *flags).json["validation"]["f1"] > 0.8
    tagger, words = newtoncg.load("m"), ["we", "met", "Ada", "in", "Oslo"]
    assert tagger.scorer.scores([words * 9, words]).shape == (50, len(tagger.states))
    pipeline = exported(cli, "m", "token-classification")
    tokens = pipeline(" ".join(words), ignore_labels=[])
    best = torch.from_numpy(tagger.scorer.scores([words])).exp().amax(1)
    np.testing.assert_allclose([each["score"] for each in tokens], best, atol=1e-5)
    assert {*pipeline.model.config.id2label.values()} == {"O", "B-LOC", "I-LOC", "B-PER", "I-PER"}
    data.write_text(data.read_text("utf-8").replace("today\tO", "today\tB-DAY"), "utf-8")
    flags = "--init-from", "m", "--tune", "lora", "--epochs", 1, "--out", "more", "--json"
    assert cli("train", data, *flags).json["validation"]["accuracy"] > 0.6
    assert newtoncg.load("more").labels == ["DAY", "LOC", "PER"]


@pytest.mark.parametrize("tune", ["lora", "all"])
def test_a_resumed_run_ends_as_an_unbroken_one_and_needs_the_same_encoder(cli, monkeypatch, tune):
    command = "train", "topics.csv", *PRETRAINED, "--tune", tune, "--epochs", 2, "--out"
    assert cli(*command, "whole").status == 0
    take_step, steps = loop.take_step, count()

    def interrupted_step(*arguments):
        if next(steps) == 2:
            signal.raise_signal(signal.SIGINT)
        return take_step(*arguments)

    monkeypatch.setattr(loop, "take_step", interrupted_step)
    assert "--resume" in cli(*command, "broken").err
    Path("encoder").rename("first")
    write_encoder("encoder")
    assert "--embeddings changed" in cli(*command, "broken", "--resume").err
    shutil.copytree("first", "encoder", dirs_exist_ok=True)
    assert "after step 3" in cli(*command, "broken", "--resume").err
    torch.testing.assert_close(weights("broken"), weights("whole"), atol=0, rtol=0)


def test_a_tuned_model_goes_on_from_its_own_answers(cli):
    flags = "--init-from", MODELS / "v1/tuned", "--optimizer", "sgd", "--lr", 1e-9, "--epochs", 1
    assert cli("train", "labels.csv", "--task", "multilabel", *flags, "--out", "m").status == 0
    before, after = (newtoncg.load(f).predict_proba(TEXTS) for f in (MODELS / "v1/tuned", "m"))
    np.testing.assert_allclose(after, before, atol=1e-5)


def test_compare_races_optimizers_on_adapters(cli):
    flags = "--tune", "lora", "--optimizer", "newton-cg", "--seeds", 1, "--epochs", 1
    run = cli("compare", "topics.csv", *PRETRAINED, *flags, "--out", "c")
    assert run.status == 0, run.err
    assert "newton-cg" in run.out


def test_our_gpt_starts_a_classifier(cli):
    command = "train", "topics.csv", "--init-from", WRITERS / "gpt", "--validation", "topics.csv"
    assert (
        cli(*command, "--epochs", 25, "--out", "m", "--json").json["validation"]["accuracy"] > 0.6
    )
    model = newtoncg.load("m")
    alone = np.concatenate([model.predict_proba([text]) for text in TEXTS])
    np.testing.assert_allclose(model.predict_proba(TEXTS), alone, atol=1e-5)
    assert (
        cli(*command, "--epochs", 1, "--optimizer", "sgd", "--lr", 1e-9, "--out", "still").status
        == 0
    )
    trunks = (
        newtoncg.load("still").scorer.network.trunk,
        newtoncg.load(WRITERS / "gpt").network.trunk,
    )
    torch.testing.assert_close(*(trunk.state_dict() for trunk in trunks))


def test_a_causal_model_takes_adapters_and_starts_a_classifier_that_is_exported(cli):
    Path("a.txt").write_text(facts(40), "utf-8")
    flags = "--task", "language-model", "--model", "pretrained", "--tune", "lora", "--epochs", 1
    source = write_causal(Path("causal"))
    assert cli("train", "a.txt", *flags, "--embeddings", source, "--out", "lm").status == 0
    before = transformers.AutoModel.from_pretrained(source).state_dict()
    after = exported(cli, "lm", "text-generation").model.base_model.state_dict()
    assert torch.equal(after["wte.weight"], before["wte.weight"])
    assert not torch.equal(after["h.0.mlp.c_fc.weight"], before["h.0.mlp.c_fc.weight"])
    shutil.rmtree("exported")
    assert cli("train", "topics.csv", "--init-from", "lm", "--epochs", 1, "--out", "m").status == 0
    model, texts = newtoncg.load("m"), [text for text in TEXTS + PROMPTS if text]
    found = piped(exported(cli, "m"), texts, model.labels)
    np.testing.assert_allclose(found, model.predict_proba(texts), atol=1e-5)
    assert model.predict_proba([""]).sum() == pytest.approx(1)


def test_export_refuses_other_models_and_loses_nothing(cli, saved_models):
    others = saved_models / "ngram", saved_models / "pretrained", MODELS / "v1/gpt", WRITERS / "gpt"
    for folder in others:
        run = cli("export", folder, "--out", "new/folder")
        assert (run.status, "--tune lora" in run.err, Path("new").exists()) == (2, True, False)
    kept = {path: path.read_bytes() for path in Path("encoder").iterdir()}
    assert "not empty" in cli("export", MODELS / "v1/tuned", "--out", "encoder").err
    assert {path: path.read_bytes() for path in Path("encoder").iterdir()} == kept


def test_an_edited_network_is_reported_as_damage():
    path = Path(shutil.copytree(MODELS / "v1/tuned", "m"), "model.json")
    manifest = json.loads(path.read_text())
    manifest["config"]["network"]["hidden_size"] = 8
    path.write_text(json.dumps(manifest))
    with pytest.raises(InputError, match="damaged"):
        newtoncg.load("m")


def test_tune_sets_the_batch_and_what_is_unused(caplog):
    tuned = TrainSettings(model="pretrained", tune="all", epochs=1)
    assert (tuned.batch_size, tuned.convex) == (32, False)
    assert TrainSettings(model="pretrained", tune="all", batch_size=64).batch_size == 64
    tuned.warn_of_unused()
    TrainSettings(tune="all").warn_of_unused()
    TrainSettings(model="pretrained", epochs=1).warn_of_unused()
    assert caplog.messages == [
        "--tune has no effect on --model ngram.",
        "--epochs has no effect on --model pretrained. Add --tune lora or --tune all.",
    ]
