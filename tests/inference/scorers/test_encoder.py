import json
from types import SimpleNamespace

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from transformers import AutoModel, AutoTokenizer, RobertaConfig, RobertaModel
from transformers.utils import logging

import newtoncg
from newtoncg.data.vectors.coverage import MULTILINGUAL
from newtoncg.errors import InputError
from newtoncg.inference.scorers.encoder import Encoder
from newtoncg.training.linear.encodings import encode_texts
from newtoncg.training.linear.search import Progress
from tests.fixtures.make_models import ROWS, state_usage, write_encoder
from tests.toy import write_rows

CPU = torch.device("cpu")
TEXTS = ["the soup!", "rain", "", "no fog.", "goal " * 40]


@pytest.fixture
def folder(tmp_path):
    torch.manual_seed(0)
    write_encoder(tmp_path)
    return tmp_path


def test_vectors_are_the_masked_means_of_a_padded_batch(folder):
    tokenizer = AutoTokenizer.from_pretrained(folder)
    batch = tokenizer(TEXTS, padding=True, truncation=True, max_length=16, return_tensors="pt")
    states = AutoModel.from_pretrained(folder)(**batch, output_hidden_states=True).hidden_states
    means = [F.normalize((layer * batch["attention_mask"][..., None]).sum(1)) for layer in states]
    # 256 tokens are asked for, but the network has only 16 positions.
    vectors = Encoder.fetch(str(folder), 256, CPU).encode(TEXTS)
    torch.testing.assert_close(vectors, torch.cat(means, dim=1))


def test_a_saved_configuration_cannot_name_code_to_run(folder):
    encoder = Encoder.fetch(str(folder), 256, CPU)
    config = encoder.config() | {"attn_implementation": "bogus", "auto_map": {"AutoModel": "a.B"}}
    rebuilt = Encoder.rebuild(config, encoder.network.state_dict(), encoder.tokenizer, CPU)
    torch.testing.assert_close(rebuilt.encode(TEXTS), encoder.encode(TEXTS))


def test_pickled_weights_are_refused(folder):
    torch.save(AutoModel.from_pretrained(folder).state_dict(), folder / "pytorch_model.bin")
    (folder / "model.safetensors").unlink()
    with pytest.raises(InputError, match=r"(?s)--embeddings .* has no model.safetensors.* pickle"):
        Encoder.fetch(str(folder), 256, CPU)


def test_a_length_that_leaves_no_room_for_text_is_refused(folder):
    with pytest.raises(InputError, match="--max-length must be over 1"):
        Encoder.fetch(str(folder), 1, CPU)


def test_a_vector_file_is_refused_unread(tmp_path):
    (tmp_path / "vectors.txt").write_text("the 0.1 0.2\n")
    with pytest.raises(InputError, match="is a file"):
        Encoder.fetch(str(tmp_path / "vectors.txt"), 256, CPU)


def test_loading_draws_no_progress_bar_and_leaves_others_theirs(folder, capsys):
    logging.enable_progress_bar()
    capsys.readouterr()
    Encoder.fetch(str(folder), 256, CPU)
    assert capsys.readouterr().err == ""
    assert logging.is_progress_bar_enabled()


def last_states(folder, text):
    tokens = AutoTokenizer.from_pretrained(folder)(text, return_tensors="pt")
    return AutoModel.from_pretrained(folder)(**tokens).last_hidden_state[0]


@pytest.mark.parametrize(
    ("pooling", "pool"),
    [
        ({"pooling_mode_cls_token": True, "pooling_mode_mean_tokens": False}, lambda s: s[0]),
        ({"pooling_mode_max_tokens": True}, lambda s: s.max(0).values),
        ({"pooling_mode_weightedmean_tokens": True}, lambda s: s[0] + 2 * s[1] + 3 * s[2]),
        ({"pooling_mode": "lasttoken"}, lambda s: s[2]),
    ],
)
def test_the_stated_pooling_and_length_are_used(folder, pooling, pool):
    state_usage(folder, pooling, {"max_seq_length": 3})
    vector = Encoder.fetch(str(folder), 256, CPU).encode(["no fog today"])[0, 16:]
    torch.testing.assert_close(vector, F.normalize(pool(last_states(folder, "no fog")), dim=0))


@pytest.mark.parametrize(("include", "start"), [(True, 0), (False, 3)])
@pytest.mark.parametrize(
    "prompting",
    [
        {"prompts": {"query": "we ", "Classification": "what? "}, "default_prompt_name": "query"},
        {"prompts": {"query": "we ", "other": "what? "}, "default_prompt_name": "other"},
    ],
)
def test_the_stated_prompt_is_used(folder, prompting, include, start):
    state_usage(folder, {"include_prompt": include}, prompting=prompting)
    vector = Encoder.fetch(str(folder), 256, CPU).encode(["no fog"])[0, 16:]
    expected = last_states(folder, "what? no fog")[start:].mean(0)
    torch.testing.assert_close(vector, F.normalize(expected, dim=0))


def test_an_unknown_pooling_is_refused(folder):
    state_usage(folder, {"pooling_mode": "median"})
    with pytest.raises(InputError, match="pooling must be among"):
        Encoder.fetch(str(folder), 256, CPU)


def test_a_saved_model_keeps_the_usage(cli, folder):
    prompting = {"prompts": {"classification": "what? "}}
    state_usage(folder, {"pooling_mode": ["cls", "max"]}, {"max_seq_length": 8}, prompting)
    flags = ["--model", "pretrained", "--embeddings", folder, "--out", folder / "out"]
    assert cli("train", write_rows(folder / "data.csv", ROWS), *flags).status == 0
    saved = newtoncg.load(folder / "out").scorer.encoder.encode(TEXTS)
    np.testing.assert_allclose(saved, Encoder.fetch(str(folder), 256, CPU).encode(TEXTS), atol=1e-6)
    # The first release would find this entry enough, and pool by the mean.
    assert "encoder" not in json.loads((folder / "out" / "model.json").read_text())["config"]


@pytest.mark.usefixtures("no_pictures")
@pytest.mark.parametrize("model", ["pretrained", "mlp"])
def test_training_warns_of_texts_that_the_encoder_does_not_know(cli, folder, model):
    rows = [(f"{text}{'很' * row}好", text) for row in range(10) for text in ("天气", "足球")]
    flags = ["--model", model, "--embeddings", folder, "--out", folder / "out"]
    run = cli("train", write_rows(folder / "data.csv", rows), *flags, "--epochs", 1)
    assert run.status == 0
    assert run.err.count(f"Try --embeddings {MULTILINGUAL}") == 1


def test_a_checkpoint_under_another_usage_is_not_mixed_in(folder):
    texts = [text for text, _ in ROWS]
    search = SimpleNamespace(progress=Progress(), save_if_due=lambda: None)
    encode_texts(Encoder.fetch(str(folder), 256, CPU), texts, search)
    state_usage(folder, {"pooling_mode": "cls"})
    encoder = Encoder.fetch(str(folder), 256, CPU)
    torch.testing.assert_close(encode_texts(encoder, texts, search), encoder.encode(texts))


def test_a_long_text_stays_within_the_positions_of_roberta(folder):
    sizes = {"hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 1}
    config = RobertaConfig(vocab_size=26, max_position_embeddings=16, intermediate_size=8, **sizes)
    RobertaModel(config).save_pretrained(folder)
    encoder = Encoder.fetch(str(folder), 256, CPU)
    assert len(encoder.tokenize(TEXTS)[-1]) == 14
    encoder.tokenizer.enable_truncation(16)  # As a released model has it.
    saved = Encoder.rebuild(encoder.config(), encoder.network.state_dict(), encoder.tokenizer, CPU)
    assert saved.encode(TEXTS).isfinite().all()
