"""Long texts are read whole by pretrained encoders, and counted wherever they are cut."""

import random
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from tokenizers import Tokenizer, models, pre_tokenizers, processors

from newtoncg.inference.windows import windows
from tests.fixtures.make_models import write_encoder
from tests.toy import quick, write_rows

pytestmark = pytest.mark.usefixtures("no_pictures")

FIXTURES = Path(__file__).parents[1] / "fixtures"


@given(st.integers(1, 40), st.integers(0, 40), st.integers(6, 20))
def test_windows_fit_and_hold_every_token_within_the_frame(first, second, most):
    tokenizer = Tokenizer(models.WordLevel({str(n): n for n in range(100)}, "0"))
    tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()
    tokenizer.post_processor = processors.BertProcessing(("2", 2), ("1", 1))
    tokenizer.enable_truncation(most)
    sides = range(10, 10 + first), range(50, 50 + second)
    texts = tuple(" ".join(map(str, side)) for side in sides)
    (rows,) = windows(tokenizer, [texts if second else texts[0]], whole=True)
    for row in rows:
        assert len(row) <= most
        assert (row[0, 0], row[-1, 0]) == (1, 2)
    seen = {(token, segment) for row in rows for token, segment in row.tolist() if token > 2}
    assert seen == {(token, segment) for segment, side in enumerate(sides) for token in side}


@pytest.fixture
def data(tmp_path, monkeypatch):
    """Only the last words tell, and they lie past the 16 positions of the tiny encoder."""
    monkeypatch.chdir(tmp_path)
    rng = random.Random(0)
    starts = (" ".join(rng.choices(["the", "we", "what"], k=20)) for _ in range(60))
    ends = ["soup", "rain"] * 30
    rows = [(start + f" {end}" * 4, end) for start, end in zip(starts, ends, strict=True)]
    return write_rows(Path("data.csv"), rows)


@pytest.mark.parametrize("tune", [[], ["--tune", "all", "--optimizer", "adam", "--epochs", 12]])
def test_the_end_of_a_long_text_decides(cli, data, tune):
    write_encoder("encoder")
    flags = "--model", "pretrained", "--embeddings", "encoder", *tune, "--out", "m", "--json"
    assert cli("train", data, *flags).json["cut_texts"] == 0
    run = cli("evaluate", "m", data, "--json")
    assert (run.json["accuracy"], "were cut" in run.err) == (1, False)


def test_a_network_counts_its_cuts_once(cli, data):
    run = cli("train", data, *quick(max_length=23, epochs=1), "--out", "m", "--json")
    assert run.json["cut_texts"] == 60
    message = "of the texts have more than the model's 23 tokens"
    assert f"60 {message}" in run.err
    assert f"60 {message}" in cli("evaluate", "m", data).err
    answered = cli("predict", "m", stdin=("we " * 24 + "\n" + "we " * 23 + "\n") * 600)
    assert (answered.err.count(message), f"600 {message}" in answered.err) == (1, True)


@pytest.mark.parametrize(
    "folder",
    [
        "models/v1/pretrained",
        "scoring_models/v1/tuned",
        "scoring_models/v1/gpt",
        "language_models/v1/gpt",
        "translators/v1/gru",
    ],
)
def test_other_models_count_theirs(cli, folder):
    run = cli("predict", FIXTURES / folder, stdin="we\n" + "goal " * 40 + "\n")
    assert "1 of the texts have more than the model's 16 tokens" in run.err


@pytest.mark.parametrize(("task", "most"), [("classify", 512), ("translate", 128)])
def test_inspect_counts_the_long_texts(cli, tmp_path, task, most):
    rows = [("word " * most, "a"), ("word " * most + "!", "b"), ("米" * (most + 1), "a")]
    data = write_rows(tmp_path / "data.csv", rows)
    assert cli("inspect", data, "--task", task, "--json").json["long_texts"] == 2
