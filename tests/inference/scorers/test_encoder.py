import json

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from safetensors.torch import save_file
from transformers import AutoModel, AutoTokenizer, RobertaConfig, RobertaModel
from transformers.utils import logging

import newtoncg
from newtoncg.data.vectors.coverage import MULTILINGUAL
from newtoncg.errors import InputError
from newtoncg.inference.scorers.encoder import Encoder
from newtoncg.training.checkpoint import Checkpoints
from newtoncg.training.linear.encodings import encode_texts
from newtoncg.training.linear.search import Search
from tests.fixtures.make_models import ROWS, state_usage, write_encoder
from tests.toy import write_rows

CPU = torch.device("cpu")
TEXTS = ["the soup!", "rain", "", "no fog.", "goal " * 40]


@pytest.fixture
def folder(tmp_path):
    torch.manual_seed(0)
    write_encoder(tmp_path)
    return tmp_path


def test_vectors_are_the_masked_means_of_a_padded_batch_of_windows(folder):
    tokenizer = AutoTokenizer.from_pretrained(folder)
    windows = [*TEXTS[:-1], "goal " * 14, "goal " * 13, "goal " * 13]
    batch = tokenizer(windows, padding=True, return_tensors="pt")
    states = AutoModel.from_pretrained(folder)(**batch, output_hidden_states=True).hidden_states
    mask = batch["attention_mask"][..., None]
    means = [(layer * mask).sum(1) / mask.sum(1) for layer in states]
    means = [F.normalize(torch.cat([each[:-3], each[-3:].mean(0, True)])) for each in means]
    # 256 tokens are asked for, but the network has only 16 positions.
    vectors = Encoder.fetch(str(folder), 256, CPU).encode(TEXTS)
    torch.testing.assert_close(vectors, torch.cat(means, dim=1))


def test_a_saved_configuration_cannot_name_code_to_run(folder):
    encoder = Encoder.fetch(str(folder), 256, CPU)
    parts = encoder.to_parts({})
    parts.config["network"] |= {"attn_implementation": "bogus", "auto_map": {"AutoModel": "a.B"}}
    rebuilt = Encoder.from_parts(parts, "cpu")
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
    vector = Encoder.fetch(str(folder), 256, CPU).encode(["no fog we goal"])[0, 16:]
    expected = sum(pool(last_states(folder, window)) for window in ("no fog", "we goal"))
    torch.testing.assert_close(vector, F.normalize(expected, dim=0))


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
    search = Search(Checkpoints())
    encode_texts(Encoder.fetch(str(folder), 256, CPU), texts, search)
    state_usage(folder, {"pooling_mode": "cls"})
    encoder = Encoder.fetch(str(folder), 256, CPU)
    torch.testing.assert_close(encode_texts(encoder, texts, search), encoder.encode(texts))


def test_a_long_text_stays_within_the_positions_of_roberta(folder):
    sizes = {"hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 1}
    config = RobertaConfig(vocab_size=26, max_position_embeddings=16, intermediate_size=8, **sizes)
    RobertaModel(config).save_pretrained(folder)
    encoder = Encoder.fetch(str(folder), 256, CPU)
    assert encoder.tokenizer.truncation["max_length"] == 14
    encoder.tokenizer.enable_truncation(16)  # As a released model has it.
    saved = Encoder.from_parts(encoder.to_parts({}), "cpu")
    assert saved.encode(TEXTS).isfinite().all()


def test_the_last_layer_is_the_output_whatever_hidden_states_holds(folder):
    encoder = Encoder.fetch(str(folder), 256, CPU)
    expected = encoder.encode(TEXTS)

    def before_the_final_norm(_, __, output):
        output["hidden_states"] = (*output.hidden_states[:-1], output.hidden_states[-1] + 1)

    encoder.network.register_forward_hook(before_the_final_norm)
    torch.testing.assert_close(encoder.encode(TEXTS), expected)


def add_module(folder, kind, config, weights):
    modules = json.loads((folder / "modules.json").read_text())
    modules.append({"path": "2", "type": f"sentence_transformers.models.{kind}"})
    (folder / "modules.json").write_text(json.dumps(modules))
    (folder / "2").mkdir()
    (folder / "2" / "config.json").write_text(json.dumps(config))
    if weights:
        save_file(weights, folder / "2" / "model.safetensors")


def test_a_dense_module_is_applied_and_saved(folder):
    state_usage(folder, {"pooling_mode_mean_tokens": True, "pooling_mode_max_tokens": True})
    weight, bias = torch.randn(5, 32) / 5, torch.randn(5)
    config = {"activation_function": "torch.nn.modules.activation.Tanh"}
    add_module(folder, "Dense", config, {"linear.weight": weight, "linear.bias": bias})
    states = last_states(folder, "no fog")
    expected = F.normalize(
        (weight @ torch.cat([states.amax(0), states.mean(0)]) + bias).tanh(), dim=0
    )
    encoder = Encoder.fetch(str(folder), 256, CPU)
    for each in encoder, Encoder.from_parts(encoder.to_parts({}), "cpu"):
        torch.testing.assert_close(each.encode(["no fog"])[0, 16:], expected)


@pytest.mark.parametrize(
    ("kind", "config", "width"),
    [
        ("LayerNorm", {}, 16),
        ("Dense", {"activation_function": "a.B"}, 16),
        ("Dense", {}, 0),
        ("Dense", {}, 9),
    ],
)
def test_a_module_that_cannot_be_applied_is_refused_unless_it_is_not_needed(
    folder, kind, config, width
):
    state_usage(folder, {})
    add_module(folder, kind, config, width and {"linear.weight": torch.ones(4, width)})
    with pytest.raises(InputError, match=f"its {kind} module 2 cannot be applied"):
        Encoder.fetch(str(folder), 256, CPU)
    assert not Encoder.fetch(str(folder), 256, CPU, pooled=False).dense
