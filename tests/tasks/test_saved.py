import errno
import json
import shutil
import socket
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import newtoncg
from newtoncg.errors import InputError
from newtoncg.storage import model_folder
from newtoncg.storage.model_folder import VERSION, Parts, holds_model, read_folder, write_folder
from newtoncg.tasks.saved import save

MODELS = Path(__file__).parents[1] / "fixtures" / "models"
TEXTS = ["soup again", "snow", ""]


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(MODELS / "v1" / "gru", tmp_path / "model")


def edit(folder, **changes):
    path = folder / "model.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@pytest.mark.parametrize(
    "path", sorted(MODELS.glob("v*/*")), ids=lambda p: f"{p.parent.name}-{p.name}"
)
def test_models_of_every_version_open_offline_and_answer_as_recorded(path, tmp_path, monkeypatch):
    monkeypatch.setattr(socket.socket, "connect", lambda *_: pytest.fail("used the network"))
    recorded = json.loads((path / "probabilities.json").read_text())
    model = newtoncg.load(str(path))
    assert model.labels == ["food", "sport", "weather"]
    np.testing.assert_allclose(model.predict_proba(recorded), list(recorded.values()), rtol=1e-3)

    save(model, tmp_path, {})
    again = newtoncg.load(tmp_path).predict_proba(recorded)
    np.testing.assert_allclose(again, model.predict_proba(recorded), atol=1e-6)


def test_the_current_version_has_fixtures_of_every_kind():
    kinds = {read_folder(path)[0]["kind"] for path in (MODELS / f"v{VERSION}").iterdir()}
    assert kinds == {"neural", "ngram", "pretrained"}


def test_a_new_model_replaces_the_old_one_and_nothing_else(folder):
    (folder / "weights.safetensors").write_text("the user's own")
    ngram = newtoncg.load(MODELS / "v1" / "ngram")
    save(ngram, folder, {})
    np.testing.assert_array_equal(
        newtoncg.load(folder).predict_proba(TEXTS), ngram.predict_proba(TEXTS)
    )
    assert {*contents(folder)} == {*contents(MODELS / "v1" / "ngram"), "weights.safetensors"}


@pytest.mark.parametrize("failing_write", [1, 2], ids=["tokenizer", "manifest"])
def test_the_old_model_outlives_a_save_that_stops(folder, monkeypatch, failing_write):
    before, write, writes = contents(folder), model_folder.write_atomically, []
    expected = newtoncg.load(folder).predict_proba(TEXTS)

    def until_the_disk_is_full(path, data):
        # What a killed process, which tidies nothing, would leave behind at this point:
        np.testing.assert_array_equal(newtoncg.load(folder).predict_proba(TEXTS), expected)
        writes.append(path)
        if len(writes) == failing_write:
            raise OSError(errno.ENOSPC, "No space left on device")
        write(path, data)

    monkeypatch.setattr(model_folder, "write_atomically", until_the_disk_is_full)
    with pytest.raises(OSError, match="No space"):
        save(newtoncg.load(MODELS / "v1" / "mlp"), folder, {})
    assert contents(folder) == before


def test_a_loaded_model_can_be_saved_over_itself(folder):
    model = newtoncg.load(folder)
    save(replace(model, labels=["a", "b", "c"]), folder, {})
    np.testing.assert_array_equal(
        newtoncg.load(folder).predict_proba(TEXTS), model.predict_proba(TEXTS)
    )


def test_the_folder_holds_other_tasks_too(tmp_path):
    parts = Parts({"beam": 4}, {"table": np.ones(2)}, {"source.json": b"1", "target.json": b"2"})
    write_folder(tmp_path, {"task": "translate", "kind": "neural"}, parts)
    _, read = read_folder(tmp_path)
    assert (read.config, read.files) == (parts.config, parts.files)
    assert holds_model(tmp_path)
    with pytest.raises(InputError, match=r"translate.*upgrade"):
        newtoncg.load(tmp_path)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"version": VERSION + 1, "files": None}, f"format version {VERSION + 1}.*upgrade"),
        ({"kind": "forest"}, "'forest'.*upgrade"),
        ({"format": "layers-model"}, "does not describe a newtoncg model"),
        ({"version": "one"}, "damaged"),
        ({"version": 0}, "damaged"),
        ({"labels": ["food", "sport"]}, "damaged.*3 different strings"),
        ({"labels": [1, 2, 3]}, "damaged.*3 different strings"),
        ({"temperature": 0}, "damaged.*temperature"),
        ({"config": {}}, "damaged"),
        ({"files": {}}, "damaged.*weights"),
        ({"files": {"../weights.safetensors": "0"}}, "damaged.*not the name of a file"),
    ],
)
def test_a_manifest_that_cannot_be_used_is_refused(folder, changes, message):
    edit(folder, **changes)
    with pytest.raises(InputError, match=message):
        newtoncg.load(folder)


@pytest.mark.parametrize("pattern", ["model.json", "weights-*", "tokenizer-*"])
@pytest.mark.parametrize("damage", ["cut", "deleted", "one byte"])
def test_a_damaged_file_is_named(folder, pattern, damage):
    (path,) = folder.glob(pattern)
    data = path.read_bytes()
    path.unlink()
    if damage != "deleted":
        path.write_bytes(data[:100] if damage == "cut" else data[:-2] + b"?" + data[-1:])
    with pytest.raises(InputError, match=path.name):
        newtoncg.load(folder)


def test_other_paths_are_refused(folder):
    with pytest.raises(InputError, match="no such folder"):
        newtoncg.load(folder / "missing")
    with pytest.raises(InputError, match="this is a file"):
        newtoncg.load(folder / "model.json")
    assert not holds_model(folder.parent)


NONSENSE = [0, -1, 1.5, True, None, "x", [], 10**12, float("nan")]


@pytest.mark.parametrize(
    "name", ["models/v1/gru", "models/v1/mlp", "models/v1/ngram", "translators/v1/gru"]
)
def test_nonsense_in_the_configuration_is_refused(tmp_path, name):
    folder = shutil.copytree(MODELS.parent / name, tmp_path / "model")
    config = read_folder(folder)[0]["config"]
    for part in config, *config.get("blocks", ()):
        for key, right in list(part.items()):
            for wrong in [0, -1, "x", float("nan")] if key == "stretch" else NONSENSE:
                part[key] = wrong
                edit(folder, config=config)
                with pytest.raises(InputError, match="damaged"):
                    newtoncg.load(folder)
            part[key] = right


@pytest.mark.parametrize(
    "change",
    [
        {"num_attention_heads": 0},
        {"num_hidden_layers": 10**12},
        {"hidden_size": "x"},
        {"layer_norm_eps": -9.0},
        {"pad_token_id": 99},
    ],
)
def test_nonsense_in_an_encoders_configuration_is_refused(tmp_path, change):
    folder = shutil.copytree(MODELS / "v1" / "pretrained", tmp_path / "model")
    edit(folder, config={"encoder": read_folder(folder)[0]["config"]["encoder"] | change})
    with pytest.raises(InputError, match="damaged"):
        newtoncg.load(folder)


def test_the_advice_to_upgrade_names_the_clone(folder):
    edit(folder, version=VERSION + 1)
    with pytest.raises(InputError, match=r"git pull.*`pip install \.`"):
        newtoncg.load(folder)


@pytest.mark.skipif(not Path("/proc/self/maps").exists(), reason="needs Linux's list of mappings")
def test_a_loaded_model_maps_no_file_which_windows_could_then_not_replace(folder):
    model = newtoncg.load(folder)
    assert str(folder) not in Path("/proc/self/maps").read_text()
    assert model.predict(["snow"]) == ["weather"]


def test_an_old_file_that_windows_holds_open_does_not_fail_a_save(folder, monkeypatch):
    def in_use(*_, **__):
        raise PermissionError(errno.EACCES, "The file is being used by another process")

    ngram = newtoncg.load(MODELS / "v1" / "ngram")
    with monkeypatch.context() as patch:
        patch.setattr(Path, "unlink", in_use)
        save(ngram, folder, {})
    assert newtoncg.load(folder).scorer.kind == "ngram"
    save(ngram, folder, {})
    assert len(list(folder.glob("weights-*"))) == 1
