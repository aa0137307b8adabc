import pytest
import torch
import torch.nn.functional as F
from torch import nn

from newtoncg import ClassicNewtonCG, NewtonCG
from newtoncg.lightning import NewtonCGMixin
from tests.loops.kit import MLP, RNN, ROWS, assert_same, gap

lightning = pytest.importorskip("lightning")
pytestmark = pytest.mark.filterwarnings("ignore::UserWarning:lightning")

GENERATOR = torch.Generator().manual_seed(0)
BATCHES = [(x, x[:, 0].gt(0).long()) for x in torch.randn(12, 16, 3, generator=GENERATOR)]


class Model(NewtonCGMixin, lightning.LightningModule):
    def __init__(self, optimizer=NewtonCG, hinge=False):
        super().__init__()
        torch.manual_seed(0)
        self.net = nn.Sequential(nn.Linear(3, 8), nn.Tanh(), nn.Linear(8, 2))
        self.make, self.hinge = optimizer, hinge

    def loss(self, x, y):
        logits = self.net(x)
        return (
            (F.multi_margin_loss(logits, y), logits) if self.hinge else F.cross_entropy(logits, y)
        )

    def training_step(self, batch, index):
        if index == 3:
            return None
        loss = self.loss(*batch)
        if self.hinge:
            loss, self.loss_outputs = loss
        self.log("loss", loss)
        return loss

    def configure_optimizers(self):
        return self.make(self.parameters())


def fit(model, folder, epochs=1, resume=None, batches=BATCHES, **options):
    trainer = lightning.Trainer(
        max_epochs=epochs,
        accelerator="cpu",
        default_root_dir=folder,
        logger=False,
        enable_progress_bar=False,
        enable_model_summary=False,
        **options,
    )
    trainer.fit(model, torch.utils.data.DataLoader(batches, batch_size=None), ckpt_path=resume)
    return trainer


def assert_same_weights(first, second):
    assert all(map(torch.equal, first.parameters(), second.parameters()))


@pytest.mark.parametrize(
    "options",
    [{}, {"hinge": True}, {"optimizer": ClassicNewtonCG}],
    ids=["stock", "own", "classic"],
)
def test_fit_equals_the_plain_loop(tmp_path, options):
    fitted, plain = Model(**options), Model(**options)
    fit(fitted, tmp_path)
    optimizer = plain.configure_optimizers()
    for x, y in BATCHES[:3] + BATCHES[4:]:
        optimizer.step(lambda x=x, y=y: plain.loss(x, y))
    assert_same_weights(fitted, plain)


def test_fit_resumes_from_its_checkpoint(tmp_path):
    unbroken, resumed = Model(), Model()
    fit(unbroken, tmp_path / "unbroken", epochs=2)
    path = fit(Model(), tmp_path).checkpoint_callback.best_model_path
    fit(resumed, tmp_path, epochs=2, resume=path)
    assert_same_weights(unbroken, resumed)


@pytest.mark.parametrize(
    ("optimizer", "precision"), [(NewtonCG, "bf16-mixed"), (torch.optim.Rprop, "32-true")]
)
def test_mixed_precision_and_other_optimizers_learn(tmp_path, optimizer, precision):
    model = Model(optimizer)
    before = model.loss(*BATCHES[0])
    fit(model, tmp_path, epochs=3, precision=precision)
    assert model.loss(*BATCHES[0]) < before / 2


@pytest.mark.parametrize("option", ["accumulate_grad_batches", "gradient_clip_val"])
def test_options_that_act_on_grad_are_refused(tmp_path, option):
    with pytest.raises(ValueError, match=option):
        fit(Model(), tmp_path, **{option: 2})


class OneLine(lightning.LightningModule):
    """An empty batch is skipped."""

    def __init__(self, task):
        super().__init__()
        self.net, self.criterion = task.model(), task.criterion

    def forward(self, x):
        return self.net(x)

    def training_step(self, batch, index):
        if not batch:
            return None
        loss = self.criterion(self(batch[0]), batch[1])
        self.log("loss", loss, prog_bar=True)
        return loss

    def configure_optimizers(self):
        return NewtonCG(self)


class OneLineWithMixin(NewtonCGMixin, OneLine):
    pass


@pytest.mark.parametrize(
    ("task", "kind"), [(MLP, OneLine), (RNN, OneLine), (MLP, OneLineWithMixin)]
)
def test_the_one_line_form_with_clipping_and_accumulation(tmp_path, task, kind):
    halves = slice(ROWS // 2), slice(ROWS // 2, None)
    batches = [task.batch(step, rows) for step in range(5) for rows in halves]
    options = {"accumulate_grad_batches": 2, "gradient_clip_val": 0.01}
    fit(model := kind(task), tmp_path, batches=batches, enable_checkpointing=False, **options)
    assert gap(model, task.trained(5, clip=0.01), task.model()) < 1e-3


def test_the_one_line_form_skips_a_step_that_returns_none_and_resumes(tmp_path):
    first = [MLP.batch(0), *[()] * 4, *map(MLP.batch, range(1, 4))]
    path = fit(OneLine(MLP), tmp_path, batches=first).checkpoint_callback.best_model_path
    second = [*map(MLP.batch, range(4, 12))]
    fit(model := OneLine(MLP), tmp_path, epochs=2, resume=path, batches=second)
    assert_same(model, MLP.trained(12))
