import random

import pytest
import torch

import newtoncg
from newtoncg.tasks.families.minibatch import epoch_count
from newtoncg.tasks.settings import TrainSettings
from tests.fixtures.make_models import write_encoder
from tests.toy import (
    NEURAL_MODELS,
    TOPICS,
    quick,
    same_weights,
    saved_weights,
    toy_rows,
    write_rows,
)

pytestmark = pytest.mark.usefixtures("no_pictures")


@pytest.fixture
def data(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return write_rows(tmp_path / "toy.csv", toy_rows(150))


@pytest.mark.parametrize(
    "choices",
    [
        *({"model": model} for model in NEURAL_MODELS),
        {"model": "gru", "pooling": "attention"},
        {"positions": "learned", "activation": "tanh", "class_weight": "balanced"},
    ],
    ids=lambda choices: "-".join(map(str, choices.values())),
)
def test_newton_cg_trains_every_model_on_the_cached_path(cli, data, choices):
    run = cli("train", data, "--out", "model", "--json", *quick(epochs=5, **choices))
    assert run.json["optimizer"] == "newton-cg"
    assert run.json["cached_fraction"] == 1.0
    assert run.json["validation"]["accuracy"] > 0.9
    assert "warning" not in run.err


@pytest.mark.parametrize("optimizer", ["classic", "adam", "rmsprop", "adagrad", "sgd"])
def test_every_other_optimizer_lowers_the_loss(cli, data, optimizer):
    report = cli("train", data, "--json", *quick(optimizer=optimizer, dropout=0)).json
    first, last = report["history"]
    assert last["validation"]["loss"] < first["validation"]["loss"]
    assert report["cached_fraction"] == 0


def test_the_default_embeddings_are_frozen_and_know_words_that_training_lacked(cli, data):
    assert cli("train", data, "--model", "mlp", "--epochs", 8).status == 0
    assert newtoncg.load("runs/toy-mlp").predict(["peach", "copper"]) == ["fruit", "metal"]


def test_a_table_for_another_language_draws_a_warning(cli, data, tmp_path):
    write_encoder(tmp_path / "encoder")
    data.write_text("text,label\n" + "苹果,fruit\n铁,metal\n" * 10, "utf-8")
    run = cli("train", data, *quick(embeddings="encoder", epochs=1))
    assert "have no embedding. Give --embeddings for this language" in run.err


def test_a_vector_file_is_trained_only_on_request(cli, data, tmp_path):
    (tmp_path / "v.txt").write_text("apple 1 1\niron 1 -1\ncafé -1 1\n", encoding="cp1252")
    flags = quick(embeddings="v.txt", embeddings_encoding="cp1252", epochs=1)
    frozen = cli("train", data, "--out", "frozen", *flags)
    trained = cli("train", data, "--out", "trained", "--json", *flags, "--train-embeddings")
    assert "Coverage of v.txt" in frozen.err
    assert "tokens have no embedding" not in frozen.err
    assert trained.json["cached_fraction"] == 1.0
    before, after = (saved_weights(name)["embedding.weight"] for name in ("frozen", "trained"))
    assert before[2, 0] == before[2, 1] == before[3, 0] == -before[3, 1]
    assert not torch.equal(before[2], after[2])


def test_one_seed_gives_one_model(cli, data):
    for out, seed in ("first", 1), ("again", 1), ("other", 2):
        cli("train", data, "--out", out, *quick(seed=seed, epochs=1, limit=40))
    assert same_weights("first", "again")
    assert not same_weights("first", "other")


def test_the_reported_figures_are_those_of_the_saved_model(cli, data, tmp_path):
    held = write_rows(tmp_path / "held.csv", toy_rows(30, seed=1))
    report = cli(
        "train",
        data,
        "--out",
        "model",
        "--json",
        *quick(validation=held, optimizer="adam", lr=0.02),
    ).json
    scored = cli("evaluate", "model", held, "--json").json
    assert report["train_rows"] == 150
    assert report["validation"] == pytest.approx(
        {key: scored[key] for key in report["validation"]}, rel=1e-4
    )
    assert report["validation"]["loss"] < min(e["validation"]["loss"] for e in report["history"])


def test_balanced_weights_count_even_in_batches_of_one_class(cli, data):
    # Only the first token is read, so the model can learn nothing but the classes' shares.
    rows = [(f"a {n}", "common") for n in range(90)] + [(f"a b {n}", "rare") for n in range(10)]
    flags = quick(max_length=1, batch_size=1, optimizer="sgd", lr=0.005, dropout=0)
    cli("train", write_rows(data, rows), "--out", "model", "--class-weight", "balanced", *flags)
    logits = newtoncg.load("model").scorer.logits(["a"])
    assert logits.softmax(1)[0, 1] == pytest.approx(0.5, abs=0.15)


def test_two_rows_are_enough(cli, data):
    run = cli("train", write_rows(data, toy_rows(2)), "--out", "model", "--json", *quick())
    assert run.json["validation"] is None
    assert "no row is left to validate on" in run.err
    assert newtoncg.load("model").temperature == 1


def test_fine_tuning_starts_from_the_saved_weights_and_learns_a_new_label(cli, data, tmp_path):
    cli("train", data, "--out", "old", *quick(model="gru", optimizer="adam", lr=0.05))
    more = write_rows(tmp_path / "more.csv", toy_rows(160, {"age": ["here here here"], **TOPICS}))
    cli("train", more, "--out", "still", "--init-from", "old", "--epochs", 1, "--lr", 1e-12)
    old, still = (
        newtoncg.load(name).scorer.logits(["oak", "old iron"]) for name in ("old", "still")
    )
    torch.testing.assert_close(still[:, 1:], old)

    flags = ["--init-from", "old", "--epochs", 6, "--batch-size", 16, "--json"]
    assert cli("train", more, "--out", "new", *flags).json["model"] == "gru"
    assert newtoncg.load("new").predict(["old here here here", "old iron"]) == ["age", "metal"]


def test_fine_tuning_refuses_another_shape_and_a_linear_model(cli, data, saved_models):
    wider = cli("train", data, "--init-from", saved_models / "mlp", "--width", 500)
    linear = cli("train", data, "--init-from", saved_models / "ngram")
    assert wider.status == linear.status == 2
    assert "--width 500 does not fit" in wider.err
    assert "only neural models" in linear.err


@pytest.mark.parametrize(
    "flags",
    [
        "--epochs 0",
        "--lr nan",
        "--seed -1",
        "--dropout 1",
        "--width 100000000 --model mlp",
        "--layers 49 --model transformer",
        "--max-length 10000000000 --model mlp --positions learned",
        "--validation 10",
        "--task summarise",
        "--device cuda:99",
        "--optimizer adam",
        "--width 30 --model attention",
        "--lr 1e30 --optimizer sgd --model mlp --embeddings random",
    ],
)
def test_a_bad_setting_is_named_and_leaves_nothing(cli, data, tmp_path, flags):
    run = cli("train", data, *flags.split())
    assert run.status == 2
    assert flags.split()[0] in run.err
    assert list(tmp_path.iterdir()) == [data]


def test_flags_without_effect_are_named(cli, data):
    run = cli("train", data, *quick(epochs=1, limit=9, pooling="attention", clip=1))
    assert "--pooling has no effect on --model mlp" in run.err
    assert "--clip has no effect on --optimizer newton-cg" in run.err


def test_small_files_get_more_epochs():
    epochs = [epoch_count(TrainSettings(), rows) for rows in (10, 9_000, 22_400, 10**6)]
    assert epochs == [40, 5, 2, 2]


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
def test_a_model_trained_on_a_gpu_predicts_on_the_cpu(cli, data):
    cli("train", data, "--out", "model", *quick(model="lstm", epochs=5, device="cuda"))
    assert newtoncg.load("model", device="cpu").predict(["old iron"]) == ["metal"]


def test_a_model_is_never_saved_inside_a_data_folder(cli, data, tmp_path, monkeypatch):
    (tmp_path / "texts" / "fruit").mkdir(parents=True)
    monkeypatch.chdir("texts")
    for arguments in ["."], ["../texts", "--out", "fruit/model"], [data, "--validation", "."]:
        run = cli("train", *arguments)
        assert run.status == 2
        assert "inside the data folder" in run.err
    assert [path.name for path in (tmp_path / "texts").rglob("*")] == ["fruit"]


@pytest.mark.parametrize("weighting", ["none", "balanced"])
def test_only_a_model_that_learned_nothing_draws_a_warning(cli, tmp_path, weighting):
    rows = [(text, "rare" if "apple" in text else "common") for text, _ in toy_rows(600)]
    labels = random.Random(0).sample([label for _, label in rows], len(rows))
    shuffled = [(text, label) for (text, _), label in zip(rows, labels, strict=True)]
    for content, warns in (rows, False), (shuffled, True):
        data = write_rows(tmp_path / "data.csv", content)
        flags = ("--overwrite", "--validation", 0.5, "--class-weight", weighting)
        run = cli("train", data, "--out", tmp_path / "model", *flags)
        assert (run.status, "hardly better" in run.err) == (0, warns)


def test_the_epoch_that_is_kept_is_named_unless_it_is_the_last(cli, data, tmp_path):
    contrary = write_rows(tmp_path / "other.csv", [("apple", "metal"), ("iron", "fruit")])
    assert "Keeping epoch" not in cli("train", data, *quick()).err
    run = cli("train", data, "--overwrite", "--validation", contrary, *quick())
    assert "Keeping epoch 1," in run.err
