import sys

import pytest

from newtoncg.errors import InputError
from newtoncg.experiments.contenders import read_contender

MODULE = """
import torch

class NeedsRate(torch.optim.SGD):
    def __init__(self, params, lr):
        super().__init__(params, lr)

class TakesNoRate(torch.optim.SGD):
    def __init__(self, params):
        super().__init__(params, 0.1)

class Broken(torch.optim.SGD):
    def step(self, closure):
        raise KeyError("momentum")
"""


@pytest.fixture(autouse=True)
def own_modules(tmp_path, monkeypatch):
    (tmp_path / "mine.py").write_text(MODULE)
    (tmp_path / "typo.py").write_text("class")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    yield
    sys.modules.pop("mine", None)


@pytest.mark.parametrize(
    ("text", "links"),
    [
        ("newton-cg", [("newton-cg", None, 1, False)]),
        ("adam", [("adam", None, 0.003, True)]),
        ("sgd@1e+1", [("sgd", None, 10, False)]),
        ("adam:2+newton-cg", [("adam", 2, 0.003, True), ("newton-cg", None, 1, False)]),
        ("adam@.1:0.5 + classic@2", [("adam", 0.5, 0.1, False), ("classic", None, 2, False)]),
        (
            "torch.optim:AdamW:1+sgd",
            [("torch.optim:AdamW", 1, 1e-3, True), ("sgd", None, 0.1, True)],
        ),
        ("newtoncg.NewtonCG", [("newtoncg.NewtonCG", None, 1, False)]),
        ("mine.NeedsRate", [("mine.NeedsRate", None, 1e-3, True)]),
        ("mine:TakesNoRate", [("mine:TakesNoRate", None, None, False)]),
    ],
)
def test_names_rates_chains_and_import_paths(text, links):
    assert [(x.optimizer, x.epochs, x.lr, x.searched) for x in read_contender(text)] == links


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("adamw", "There is no optimizer adamw. Did you mean torch.optim.AdamW"),
        ("Adam", "Did you mean adam"),
        ("NewtonCG", "Did you mean newton-cg"),
        ("typo", "There is no optimizer typo. Give one of"),
        ("", "There is no optimizer"),
        ("adam,sgd", "Repeat --optimizer"),
        ("adam+newton-cg", "a chain is adam:2[+]newton-cg"),
        ("adam:2+", "There is no optimizer"),
        ("adam:0+sgd", "more than 0 epochs"),
        ("adam@fast", "not 'fast'"),
        ("adam@nan", "must be above 0"),
        ("torch.nn.Linear", "not a subclass"),
        ("mine.TakesNoRate@0.1", "refuses its settings"),
        ("mine.Broken", "KeyError: 'momentum'"),
        ("typo.Optimizer", "SyntaxError"),
        ("torch.optim.SparseAdam", "does not support dense gradients"),
    ],
)
def test_what_cannot_train_is_refused_with_its_cause(text, cause):
    with pytest.raises(InputError, match=cause):
        read_contender(text)
