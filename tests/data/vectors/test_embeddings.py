import pytest
import torch
from safetensors.torch import save_file

from newtoncg.data.text.tokens import train_tokenizer
from newtoncg.data.vectors.embeddings import load_embeddings
from newtoncg.errors import InputError


@pytest.fixture
def model_folder(tmp_path):
    train_tokenizer(["a b c"]).save(str(tmp_path / "tokenizer.json"))
    weights = {
        "bert.embeddings.position_embeddings.weight": torch.ones(9, 2),
        "bert.embeddings.word_embeddings.weight": torch.arange(10.0).view(5, 2).half(),
    }
    save_file(weights, tmp_path / "model.safetensors")
    return tmp_path


def test_a_model_folder_gives_its_token_table_at_unit_scale(model_folder):
    tokenizer, table = load_embeddings(str(model_folder), [], "utf-8")
    assert tokenizer.encode("c a").ids == [4, 2]
    torch.testing.assert_close(table, torch.arange(10.0).view(5, 2) / 57**0.5)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda path: path.unlink(), "has no model.safetensors"),
        (lambda path: path.write_bytes(b"cut short"), "damaged"),
        (lambda path: save_file({"head.weight": torch.ones(5, 2)}, path), "no embeddings"),
    ],
)
def test_an_unusable_folder_is_refused(model_folder, spoil, message):
    spoil(model_folder / "model.safetensors")
    with pytest.raises(InputError, match=message):
        load_embeddings(str(model_folder), [], "utf-8")


def test_a_failed_download_names_the_cause_and_a_way_round(monkeypatch):
    def unreachable(*_, **__):
        raise ConnectionError("no route")

    monkeypatch.setattr("huggingface_hub.hf_hub_download", unreachable)
    with pytest.raises(InputError, match=r"(?s)some/model.*no route.*--embeddings random"):
        load_embeddings("some/model", [], "utf-8")
