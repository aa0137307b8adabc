"""ONNX folders answer as their models do, and need no PyTorch."""

import json
import re
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch

import newtoncg
from newtoncg.inference.scorers.blend import BlendScorer
from newtoncg.inference.scorers.usage import POOLINGS, Dense, Usage
from newtoncg.models.linear import Head
from newtoncg.tasks import registry, serving
from newtoncg.tasks.classify.classifier import Classifier
from newtoncg.tasks.regress.regressor import Regressor, Scale
from newtoncg.tasks.saved import save
from tests.fixtures.make_models import PROBES
from tests.fixtures.make_served import answers

FIXTURES = Path(__file__).parents[1] / "fixtures"
SERVED = sorted((FIXTURES / "served").glob("v*/*"))
FROZEN = FIXTURES / "models/v2/pretrained"
NETWORKS = [
    *(f"models/v1/{n}" for n in ("mlp", "rnn", "lstm", "attention", "transformer", "prompted")),
    *(f"scoring_models/v1/{n}" for n in ("gpt", "gpt-pair", "neural-pair", "tuned", "multilabel")),
    *(f"scoring_models/v2/{n}" for n in ("tuned-pair", "pretrained-pair", "blend")),
    *(f"taggers/v1/{n}" for n in ("gru", "attention", "transformer")),
    *(f"taggers/v2/{n}" for n in ("pretrained", "tuned", "blend")),
]


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def export(cli, folder, *flags):
    run = cli("export", folder, "--format", "onnx", "--out", "served", *flags)
    assert (run.status, run.err) == (0, "")
    return run.out


def assert_alike(first, second):
    """Compare JSON values, of which the floats may differ a little."""
    number = re.compile(r"-?\d+\.\d+(?:e-?\d+)?|\de-\d+")
    first, second = map(json.dumps, (first, second))
    assert number.sub("", first) == number.sub("", second)
    found, wanted = (np.array(number.findall(each), float) for each in (first, second))
    np.testing.assert_allclose(found, wanted, atol=1e-4)


@pytest.mark.parametrize("name", NETWORKS)
def test_an_export_answers_as_its_model_does(cli, name):
    export(cli, FIXTURES / name)
    assert_alike(answers(newtoncg.load("served")), answers(newtoncg.load(FIXTURES / name)))


@pytest.mark.parametrize("folder", SERVED, ids=lambda path: path.name)
def test_released_folders_answer_as_recorded(folder):
    assert_alike(answers(newtoncg.load(folder)), json.loads((folder / "answers.json").read_text()))


def test_every_pooling_a_prompt_and_a_dense_layer_are_in_the_graph(cli):
    encoder = newtoncg.load(FROZEN).scorer.encoder
    usage = Usage(pooling=[*POOLINGS], prompt="WE the ", include_prompt=False, lower_case=True)
    dense = Dense("Tanh", torch.randn(5, 16 * len(POOLINGS)) / 10, torch.randn(5))
    encoder, head = (
        replace(encoder, usage=usage, dense=[dense]),
        Head(torch.randn(21, 1), torch.ones(1)),
    )
    scorer = replace(newtoncg.load(FROZEN).scorer, encoder=encoder, head=head)
    save(model := Regressor(scorer, Scale(0, 1, -99, 99)), Path("model"), {})
    export(cli, "model")
    np.testing.assert_allclose(
        newtoncg.load("served").predict(PROBES), model.predict(PROBES), atol=1e-5
    )


@pytest.mark.parametrize(
    "name", ["models/v2/pretrained", "scoring_models/v1/tuned", "models/v1/lstm"]
)
def test_the_manual_s_lines_use_the_graph_directly_and_it_takes_padding(cli, name):
    page = (FIXTURES.parents[1] / "docs/onnx.md").read_text("utf-8")
    (code,) = re.findall(r"```python\n(.*?)```", page, re.S)
    saved = newtoncg.load(FIXTURES / name)
    save(model := Classifier(saved.scorer, saved.labels, 0.7), Path("model"), {})
    export(cli, "model")
    exec(code, names := {})
    assert len(code.splitlines()) <= 10
    assert not names["mask"].all()
    expected = model.predict_proba(names["texts"])
    np.testing.assert_allclose(names["probabilities"], expected, atol=1e-5)


def test_exports_answer_without_pytorch():
    script = """
import io, sys
sys.modules.update(dict.fromkeys(["torch", "transformers", "onnx", "sklearn"]))
from newtoncg.cli.main import main
for folder in sys.argv[1:]:
    sys.stdin = io.TextIOWrapper(io.BufferedReader(io.BytesIO(b"Ada flew to Oslo.\\tsoup")))
    main(["predict", folder, "--json"])
"""
    lines = subprocess.check_output([sys.executable, "-c", script, *SERVED], text=True).splitlines()
    assert ["probabilit" in line for line in lines] == [True] * len(SERVED)


def test_int8_is_reported_truly_and_does_not_depend_on_the_other_texts(cli):
    said, texts = export(cli, FROZEN, "--quantize"), serving._SAMPLES
    assert b"MatMulInteger" in Path("served/model.onnx").read_bytes()
    served, model = newtoncg.load("served"), newtoncg.load(FROZEN)
    moved = abs(served.predict_proba(texts) - model.predict_proba(texts)).max()
    assert 1e-6 < moved < 0.5
    assert f"at most {moved:.2g}\n" in said
    np.testing.assert_allclose(
        served.predict_proba(texts[:1]), served.predict_proba(texts)[:1], 1e-5
    )


def test_a_graph_that_answers_otherwise_is_not_exported(cli, monkeypatch):
    spec = registry.find("classify")
    monkeypatch.setattr(
        spec, "as_onnx", lambda m: replace(m, scorer=BlendScorer([m.scorer], [1.01]))
    )
    run = cli("export", FROZEN, "--format", "onnx", "--out", "served")
    assert (run.status, "is off by" in run.err, Path("served").exists()) == (2, True, False)


@pytest.mark.parametrize(
    ("command", "message"),
    [
        (["export", FIXTURES / "translators/v1/gru", "--format=onnx"], "not apply to a translator"),
        (["export", SERVED[0], "--format=onnx"], "is an export already"),
        (["export", FROZEN, "--quantize"], "needs --format onnx"),
        (["export", FROZEN], "Or add --format onnx"),
        (["predict", SERVED[0], "--device=cuda"], "answers on the CPU"),
    ],
)
def test_what_cannot_be_done_is_named(cli, command, message):
    run = cli(*command, "--out", "out.csv")
    assert (run.status, message in run.err, Path("out.csv").exists()) == (2, True, False)


def test_a_newer_or_damaged_folder_is_refused():
    folder = shutil.copytree(FIXTURES / "served/v1/tuned", Path("served"))
    (folder / "model.onnx").write_bytes(b"no graph")
    with pytest.raises(ValueError, match=r"model\.onnx has changed"):
        newtoncg.load(folder)
    manifest = json.loads((folder / "model.json").read_text())
    (folder / "model.json").write_text(json.dumps(manifest | {"version": 2}))
    with pytest.raises(ValueError, match="reads up to version 1"):
        newtoncg.load(folder)
