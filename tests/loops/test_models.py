"""What a model may keep, take and return."""

from collections import namedtuple
from dataclasses import dataclass, replace

import pytest
import torch
import torch.nn.functional as F
from torch import nn

from newtoncg import NewtonCG
from tests.loops.kit import MLP, ROWS, WORDS, Mlp, Task, assert_same, gap, tokens

Named = namedtuple("Named", "note logits")


@dataclass(frozen=True)
class Record:
    logits: torch.Tensor
    note: str = ""


class Holder:
    def __init__(self, logits):
        self.logits = logits


def hugging_face(logits):
    return pytest.importorskip("transformers.modeling_outputs").CausalLMOutput(logits=logits)


@pytest.mark.parametrize(
    ("pack", "unpack"),
    [
        (lambda z: (None, [z.argmax(1), z]), lambda out: out[1][1]),
        (lambda z: {"note": "", "logits": z}, lambda out: out["logits"]),
        (lambda z: Named("", z), lambda out: out.logits),
        (Record, lambda out: out.logits),
        (Holder, lambda out: out.logits),
        (hugging_face, lambda out: out.logits),
    ],
    ids=["tuple", "dict", "named tuple", "dataclass", "object", "hugging face"],
)
def test_outputs_of_any_kind(pack, unpack):
    class Packed(Mlp):
        def forward(self, x):
            return pack(super().forward(x))

    task = replace(MLP, build=Packed, criterion=lambda out, y: F.cross_entropy(unpack(out), y))
    assert_same(task.trained(8), MLP.trained(8))


class Wrapper(Mlp):
    def loss(self, x, y):
        return F.cross_entropy(self.head(self.body(x)), y)


def changed_in_place(model, x, y):
    loss = F.cross_entropy(model(x).mul_(1.0), y)
    loss += 0.0
    return loss


CALLS = {
    "twice": lambda model, x, y: F.cross_entropy(torch.cat([model(x[:8]), model(x[8:])]), y),
    "by keyword": lambda model, x, y: F.cross_entropy(model(x=x), y),
    "forward": lambda model, x, y: F.cross_entropy(model.forward(x), y),
    "another method": lambda model, x, y: model.loss(x, y),
    "its parts": lambda model, x, y: F.cross_entropy(model.head(model.body(x)), y),
    "a loss module": lambda model, x, y: nn.CrossEntropyLoss()(model(x), y),
    "outputs changed in place": changed_in_place,
}


@pytest.mark.parametrize("call", CALLS)
def test_ways_to_call_the_model(call):
    task = replace(MLP, build=Wrapper, dtype=torch.float64)
    model = task.model()
    optimizer = NewtonCG(model)
    for step in range(30):
        optimizer.zero_grad()
        CALLS[call](model, *task.batch(step)).backward()
        optimizer.step()
    task.assert_learnt(model)
    if call != "twice":
        assert gap(model, task.trained(30), task.model()) < 1e-9


def test_inputs_changed_in_place():
    class Doubling(Mlp):
        def forward(self, x):
            return super().forward(x.mul_(2))

    model = replace(MLP, build=Doubling).model()
    optimizer = NewtonCG(model)
    for step in range(8):
        x, y = MLP.batch(step)
        optimizer.zero_grad()
        F.cross_entropy(model(x.div_(2)), y).backward()
        x.zero_(), y.zero_()
        optimizer.step()
        assert not x.any()
    assert_same(model, MLP.trained(8))


def test_batch_norm_moves_once_a_step():
    task = replace(MLP, build=lambda: Mlp(nn.BatchNorm1d))
    model, norm = task.model(), nn.BatchNorm1d(12)
    optimizer = NewtonCG(model)
    for step in range(30):
        norm(model.body[0](task.batch(step)[0]))
        task.run(model, optimizer, [step])
    assert all(map(torch.equal, model.buffers(), norm.buffers()))
    task.assert_learnt(model)


class Stateful(nn.Module):
    def __init__(self):
        super().__init__()
        self.rnn, self.head, self.state = nn.GRU(1, 8), nn.Linear(8, 2), None

    def forward(self, x, state="kept"):
        outputs, last = self.rnn(x, self.state if isinstance(state, str) else state)
        self.state = last.detach()
        return self.head(outputs), last


@pytest.mark.parametrize("length", [2, 100], ids=["short", "solving"])
def test_state_carried_between_batches(length):
    steps = 40 if length == 2 else 16
    stream = torch.randn(steps * length + 1, ROWS, 1)

    def trained(kept):
        torch.manual_seed(0)
        model, state, losses = Stateful(), None, []
        optimizer = NewtonCG(model)
        for start in range(0, steps * length, length):
            x = stream[start + 1 :][:length]
            y = (x + stream[start:][:length]).gt(0).long()
            logits, state = model(x) if kept else model(x, state)
            loss = F.cross_entropy(logits.flatten(0, 1), y.flatten())
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            state = state.detach()
            assert model.state.equal(state)
            losses.append(loss.item())
        assert losses[-1] < (0.7 if length == 2 else 0.95) * losses[0]
        assert bool(optimizer.last_step.cg_iterations) == (length == 100)
        return model

    assert_same(trained(kept=True), trained(kept=False))


@pytest.mark.parametrize("kind", [nn.Embedding, nn.EmbeddingBag])
def test_a_sparse_table_changes_only_where_it_is_read(kind):
    def draw(generator):
        ids, labels = (tensor[:, :1] for tensor in tokens(generator))
        return ids, labels % 3

    task = Task(lambda: nn.Sequential(kind(WORDS, 4, sparse=True), nn.Linear(4, 3)), draw)
    model = task.trained(40, parts=2, weight_decay=0.1)
    task.assert_learnt(model)
    changed = (model[0].weight != task.model()[0].weight).any(1)
    assert changed.tolist() == [word < WORDS // 4 for word in range(WORDS)]


def test_a_model_that_differentiates_itself_is_refused():
    class Forces(Mlp):
        def forward(self, x):
            energy = super().forward(x.requires_grad_()).sum()
            return torch.autograd.grad(energy, x, create_graph=True)[0]

    with pytest.raises(RuntimeError, match="move that call out to the loop"):
        replace(MLP, build=Forces).trained(1)


def test_two_models_with_an_optimizer_each_as_in_a_gan():
    forger, critic = nn.Linear(2, 1), nn.Sequential(nn.Linear(1, 8), nn.Tanh(), nn.Linear(8, 1))
    forgers, critics = NewtonCG(forger), NewtonCG(critic)
    start = forger.bias.item()
    for _ in range(25):
        forged = forger(torch.randn(ROWS, 2))
        critics.zero_grad()
        F.softplus(-critic(torch.randn(ROWS, 1) + 5)).mean().backward()
        F.softplus(critic(forged.detach())).mean().backward()
        critics.step()
        forgers.zero_grad()
        F.softplus(-critic(forged)).mean().backward()
        forgers.step()
    assert forger.bias > start + 0.2
