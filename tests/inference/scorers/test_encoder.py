import pytest
import torch
import torch.nn.functional as F
from transformers import AutoModel, AutoTokenizer
from transformers.utils import logging

from newtoncg.errors import InputError
from newtoncg.inference.scorers.encoder import Encoder
from tests.fixtures.make_models import write_encoder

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
    with pytest.raises(InputError, match=r"(?s)--embeddings .* did not load.* in safetensors"):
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
