"""The registry is the only way from the commands to a task."""

import ast
import subprocess
import sys
from dataclasses import fields
from pathlib import Path

import pytest

import newtoncg
from newtoncg.errors import InputError
from newtoncg.tasks import registry
from newtoncg.tasks.settings import USUAL, TrainSettings

SOURCE = Path(newtoncg.__file__).parent
PACKAGES = {SOURCE / "tasks" / name.replace("-", "_") for name in registry.names()}


def shared_modules():
    """Yield the name and the syntax nodes of every module outside the tasks' own packages."""
    for path in SOURCE.rglob("*.py"):
        if PACKAGES.isdisjoint(path.parents):
            yield path.relative_to(SOURCE).as_posix(), ast.walk(ast.parse(path.read_text("utf-8")))


def test_only_the_registry_spells_a_task_s_name():
    spellers = {
        module
        for module, nodes in shared_modules()
        for node in nodes
        if isinstance(node, ast.Constant) and node.value in registry.names()
    }
    assert spellers == {"tasks/registry.py"}


def test_only_what_is_about_classifiers_imports_a_task_s_package():
    names = {package.name for package in PACKAGES}
    importers = {
        module
        for module, nodes in shared_modules()
        for node in nodes
        if isinstance(node, ast.ImportFrom) and node.module.startswith("newtoncg.tasks")
        if names & {*node.module.split("."), *(alias.name for alias in node.names)}
    }
    assert importers == {"sklearn.py", "experiments/study/models.py"}


@pytest.mark.parametrize("name", registry.names())
def test_a_task_names_only_settings_that_exist(name):
    spec = registry.find(name)
    used = spec.uses.union(*(model.uses for model in spec.models.values()))
    assert used <= {field.name for field in fields(TrainSettings)}
    assert spec.defaults.keys() <= USUAL.keys()


def test_a_name_is_not_guessed():
    with pytest.raises(InputError, match=r"--task must be one of classify, .*not summarise"):
        TrainSettings(task="summarise")


def test_the_registry_storage_and_the_path_of_predict_load_no_torch(saved_models):
    script = """
import pathlib, sys
import newtoncg.inference.scorers.scorer, newtoncg.tasks.evaluation, newtoncg.tasks.prediction
from newtoncg.storage.model_folder import read_folder
from newtoncg.tasks import registry
specs = [registry.find(name) for name in registry.names()]
manifest, parts = read_folder(pathlib.Path(sys.argv[1]))
print(manifest["kind"] in specs[0].kinds, "weight" in parts.arrays, "torch" in sys.modules)
"""
    command = [sys.executable, "-c", script, saved_models / "ngram"]
    assert subprocess.check_output(command, text=True) == "True True False\n"


def test_ngram_models_answer_without_torch_and_one_text_without_scipy(saved_models):
    script = """
import io, sys, newtoncg, newtoncg.cli.main as cli
def loaded():
    print(*(name for name in ("scipy", "sklearn", "torch") if name in sys.modules), file=sys.stderr)
for folder in sys.argv[1:]:
    sys.stdin = io.TextIOWrapper(io.BufferedReader(io.BytesIO(b"rain\\tsoup")))
    cli.main(["predict", folder])
    loaded()
newtoncg.load(sys.argv[1]).predict_proba(["rain"] * 100)
loaded()
"""
    others = saved_models.parents[1] / "scoring_models" / "v1"
    names = "multilabel", "regress", "ngram-sparse", "ngram-pair"
    command = [sys.executable, "-c", script, saved_models / "ngram", *(others / n for n in names)]
    run = subprocess.run(command, capture_output=True, text=True, check=True)
    assert run.stderr.splitlines() == ["", "", "", "scipy", "scipy", "scipy"]
