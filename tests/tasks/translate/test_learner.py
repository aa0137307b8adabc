import numpy as np
import pytest
import torch
import torch.nn.functional as F

from newtoncg import NewtonCG
from newtoncg.data.text.subwords import END
from newtoncg.tasks.families.run import prepare
from newtoncg.tasks.settings import TrainSettings
from newtoncg.tasks.spec import Data
from newtoncg.training.loop import train_epochs
from newtoncg.training.optimizers import make_optimizer
from tests.pairs import ARCHITECTURES, reversals, write_pairs


def tasks_of(pairs, tmp_path_factory):
    path = write_pairs(tmp_path_factory.mktemp("pairs") / "reversals.tsv", pairs)
    small = {"width": 32, "layers": 1, "dropout": 0, "batch_size": 30, "validation": 0.1}
    return prepare(Data(str(path)), TrainSettings(task="translate", **small))


@pytest.fixture(scope="module")
def tasks(tmp_path_factory):
    return tasks_of(reversals(200, shortest=4), tmp_path_factory)


@pytest.fixture(scope="module")
def ragged(tmp_path_factory):
    """Tasks whose batches need padding."""
    return tasks_of(reversals(30), tmp_path_factory)


def share_reversed(tasks, task, optimizer, epochs):
    """Train, and return the share of unseen sequences that come out exactly right."""
    train_epochs(task, optimizer, epochs)
    unseen = tasks.validation
    written = tasks.translator(task.model).predict(unseen.sources)
    return np.mean(np.array(written) == unseen.targets)


@pytest.mark.parametrize(("model", "attention"), ARCHITECTURES)
def test_each_architecture_learns_to_reverse_a_sequence(tasks, model, attention):
    task = tasks.make(model=model, attention=attention)
    lr, epochs = (0.01, 16) if model == "transformer" else (0.02, 14 if attention == "none" else 10)
    assert share_reversed(tasks, task, make_optimizer(task.model, "adam", lr), epochs) >= 0.8


def test_newton_cg_learns_to_reverse_a_sequence(tasks):
    task = tasks.make(model="gru", attention="dot")
    assert share_reversed(tasks, task, NewtonCG(task.model.parameters()), 8) >= 0.8


@pytest.mark.parametrize(("model", "attention"), ARCHITECTURES)
def test_newton_cg_trains_every_weight_on_the_cached_path(ragged, model, attention):
    task = ragged.make(model=model, attention=attention, width=8, dropout=0.1)
    before = {name: weight.clone() for name, weight in task.model.named_parameters()}
    optimizer = NewtonCG(task.model.parameters())
    for rows in np.arange(20).reshape(2, 10):
        optimizer.step(lambda rows=rows: task.loss(rows))
        assert optimizer.last_step.path == "cached"
    assert not [name for name, now in task.model.named_parameters() if now.equal(before[name])]


def token_losses(network, part, smoothing):
    """One pair at a time, with no padding."""
    for source, target in zip(part.source_ids, part.target_ids, strict=True):
        mask = torch.ones(1, len(source), dtype=torch.bool)
        logits = network(torch.tensor(source)[None], mask, torch.tensor([[END, *target[:-1]]]))[0]
        wanted = torch.tensor(target)
        yield from F.cross_entropy(logits, wanted, reduction="none", label_smoothing=smoothing)


@torch.no_grad()
def test_losses_are_means_over_tokens_and_only_training_smooths(ragged):
    task = ragged.make(model="gru", width=8)
    trained = np.mean(list(token_losses(task.model, ragged.training, 0.1)))
    validated = np.mean(list(token_losses(task.model, ragged.validation, 0.0)))
    assert task.loss(np.arange(ragged.train_rows)).item() == pytest.approx(trained, rel=1e-5)
    assert task.validate()["loss"] == pytest.approx(validated, rel=1e-5)
