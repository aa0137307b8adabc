"""Loading from folders, and from a mock of the Hub on this machine."""

import hashlib
import json
from http.server import BaseHTTPRequestHandler, HTTPServer
from threading import Thread

import pytest
import torch
from huggingface_hub import constants
from safetensors.torch import load_file, save_file
from transformers import AutoModel, GPT2Config, GPT2LMHeadModel

from newtoncg.data.vectors.embeddings import load_embeddings
from newtoncg.data.vectors.hub import ModelFiles
from newtoncg.errors import InputError
from newtoncg.inference.hugging_face import config_of, load_pretrained, rebuild_network
from tests.fixtures.make_models import write_encoder

REFUSALS = {"gated": (403, "GatedRepo"), "mistyped": (401, "RepoNotFound"), "denied": (403, "")}


@pytest.fixture
def folder(tmp_path):
    write_encoder(tmp_path / "model")
    return tmp_path / "model"


@pytest.fixture
def hub(folder, tmp_path, monkeypatch):
    """Serve the folder as `org/model` and `org/mirrored`, and yield the paths asked for."""
    asked = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append(self.path)
            parts = self.path.split("/")
            model, path = parts[2], folder / "/".join(parts[5:])
            missing = 404, "" if model == "mirrored" else "EntryNotFound"
            status, code = REFUSALS.get(model, (200, "") if path.is_file() else missing)
            body = path.read_bytes() if status == 200 else b""
            self.send_response_only(status)
            self.send_header("X-Error-Code", code)
            self.send_header("X-Repo-Commit", "a" * 40)
            self.send_header("ETag", hashlib.sha256(body).hexdigest())
            self.send_header("Content-Length", len(body))
            self.end_headers()
            self.wfile.write(body if self.command == "GET" else b"")

        do_HEAD = do_POST = do_GET

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        address = f"http://127.0.0.1:{server.server_port}"
        template = constants.HUGGINGFACE_CO_URL_TEMPLATE.replace(constants.ENDPOINT, address)
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
        monkeypatch.setattr(constants, "ENDPOINT", address)
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "cache"))
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
        monkeypatch.setattr(constants, "HF_HUB_DISABLE_IMPLICIT_TOKEN", True)
        yield asked
        server.shutdown()


def load(source, *auto_class):
    return load_pretrained(ModelFiles(str(source)), *auto_class)


def table_of(source):
    return load_embeddings(source, [], "utf-8")[1]


@pytest.mark.parametrize("name", ["org/model", "org/mirrored"])
def test_a_sharded_model_is_fetched_and_then_works_offline(hub, folder, name, monkeypatch):
    network, table = AutoModel.from_pretrained(folder), table_of(str(folder))
    network.save_pretrained(folder, max_shard_size=4000)
    (folder / "model.safetensors").unlink(missing_ok=True)
    for offline in False, True:
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", offline)
        torch.testing.assert_close(load(name)[0].state_dict(), network.state_dict())
        torch.testing.assert_close(table_of(name), table)


@pytest.mark.parametrize("fetch", [load, table_of])
def test_a_pickle_is_neither_fetched_nor_sent_for_conversion(hub, folder, fetch, monkeypatch):
    monkeypatch.setattr(AutoModel, "from_pretrained", lambda *_, **__: pytest.fail("loaded"))
    (folder / "model.safetensors").rename(folder / "pytorch_model.bin")
    with pytest.raises(InputError, match=r"has no model\.safetensors.*pickle"):
        fetch("org/model")
    assert hub
    assert not [path for path in hub if path.endswith(".bin") or "/discussions" in path]


@pytest.mark.parametrize("fetch", [load, table_of])
@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("org/gated", "is gated. Accept its terms"),
        ("org/mistyped", "has this name. Check the spelling"),
        ("org/denied", "denies access"),
        ("./no/such/folder", "no such file or folder"),
        ("org/offline", "cannot be reached"),
    ],
)
def test_each_failure_has_its_own_remedy(hub, fetch, name, message, monkeypatch):
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", name == "org/offline")
    with pytest.raises(InputError, match=message):
        fetch(name)


@pytest.mark.parametrize(
    "change",
    [
        {"model_type": "distilbert", "dim": 12, "n_layers": 1},
        {"num_hidden_layers": 2},
        {"hidden_size": 8},
    ],
)
def test_weights_of_another_architecture_are_refused(folder, change):
    path = folder / "config.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | change))
    with pytest.raises(InputError, match="would be random"):
        load(folder)


def test_only_the_unused_pooler_may_be_missing(folder):
    path = folder / "model.safetensors"
    weights = {name: w.clone() for name, w in load_file(path).items() if "pooler" not in name}
    save_file(weights, path)
    *_, max_length = load(folder)
    assert max_length == 16
    save_file({f"other.{name}": weight for name, weight in weights.items()}, path)
    with pytest.raises(InputError, match="would be random"):
        load(folder)


def test_a_model_without_its_tokenizer_is_refused(folder):
    (folder / "tokenizer.json").unlink()
    with pytest.raises(InputError, match="has no tokenizer"):
        load(folder)


def test_a_causal_model_loads_and_is_rebuilt(folder):
    with pytest.raises(InputError, match="would be random"):
        load(folder, "AutoModelForCausalLM")
    model = GPT2LMHeadModel(GPT2Config(vocab_size=26, n_positions=9, n_embd=4, n_layer=1, n_head=1))
    model.eval().save_pretrained(folder)
    network, _, max_length = load(folder, "AutoModelForCausalLM")
    again = rebuild_network(config_of(network), network.state_dict(), "AutoModelForCausalLM")
    ids = torch.arange(max_length)[None]
    assert max_length == 9
    torch.testing.assert_close(again(ids).logits, model(ids).logits)
