"""PyTorch's private names: each test fails if one is renamed, or changes its meaning."""

import ast
import re
from pathlib import Path

import pytest
import torch
import torch.nn.functional as F
from torch import nn
from torch.autograd.function import once_differentiable
from torch.nn.utils.rnn import pack_padded_sequence
from torch.overrides import TorchFunctionMode
from torch.utils.checkpoint import checkpoint

from newtoncg.optim import internals
from newtoncg.optim.closures.graph import LAYOUTS, RESHAPES, edges_of, survey
from newtoncg.optim.closures.losses import _BETWEEN, _LINKS
from newtoncg.optim.solve.cached.owners import _MOVERS, may_reorder

IDS = torch.tensor([2, 0, 1])


def matrix():
    return torch.rand(3, 4, requires_grad=True)


class Calls(TorchFunctionMode):
    def __init__(self):
        super().__init__()
        self.seen = {}

    def __torch_function__(self, func, types, args=(), kwargs=None):
        self.seen[func] = args
        return func(*args, **kwargs or {})


def test_foreach_mul():
    (product,) = internals.foreach_mul([x := torch.ones(1)], torch.tensor(2.0))
    assert (x.item(), product.item()) == (1, 2)


def test_foreach_norm():
    (norm,) = internals.foreach_norm([torch.tensor([[3.0], [4]]).bfloat16()], dtype=torch.float32)
    assert (norm.item(), norm.dtype) == (5, torch.float32)


def test_tanh_backward():
    x, seed, out = matrix(), torch.rand(3, 4), torch.empty(3, 4)
    y = x.tanh()
    internals.tanh_backward(seed, y.detach(), grad_input=out)
    torch.testing.assert_close(out, torch.autograd.grad(y, x, seed)[0])


@pytest.mark.parametrize("unless", [None, 0.0, 1.0])
def test_fused_adam_(unless):
    out, gradient, mean, square = before = torch.rand(4, 5)
    expected = before.clone()
    if not unless:
        expected[2], expected[3] = mean.lerp(gradient, 0.1), square.lerp(gradient**2, 0.2)
        root = (expected[3] / (1 - 0.8**3)).sqrt()
        expected[0] -= 2 * expected[2] / (1 - 0.9**3) / (root + 0.5)
    flag = None if unless is None else torch.tensor(unless)
    settings = {"lr": 2.0, "beta1": 0.9, "beta2": 0.8, "eps": 0.5, "found_inf": flag}
    internals.fused_adam_([out], [gradient], [mean], [square], [], [torch.tensor(3.0)], **settings)
    torch.testing.assert_close(before, expected)


def test_version_of():
    before = internals.version_of(x := torch.zeros(2))
    x.detach()[0].add_(1)
    assert internals.version_of(x) > before


def test_output_shape():
    node = matrix().split([1, 2])[0].grad_fn
    assert [internals.output_shape(node, number) for number in range(2)] == [(1, 4), (2, 4)]


@pytest.mark.parametrize("dim", [0, 1, -1])
@pytest.mark.parametrize(
    "pick",
    [
        lambda x, dim: x.gather(dim, IDS[None]),
        lambda x, dim: x.index_select(dim, IDS),
        lambda x, dim: x.select(dim, 0),
        lambda x, dim: x.unbind(dim)[0],
        lambda x, dim: x.sort(dim)[0],
        lambda x, dim: x.topk(1, dim)[0],
    ],
)
def test_saved_dimension(pick, dim):
    assert internals.saved_dimension(pick(matrix(), dim).grad_fn) in (dim, dim % 2)


def test_saved_indices():
    whole, picked = internals.saved_indices(matrix()[:, IDS].grad_fn)
    assert whole is None
    assert picked.equal(IDS)


@pytest.mark.parametrize("training", [False, True])
def test_used_batch_statistics(training):
    node = nn.BatchNorm1d(4).train(training)(matrix()).grad_fn
    assert internals.operation(node).endswith("BatchNorm")
    assert internals.used_batch_statistics(node) is training


def test_lacks_derivative():
    x = matrix()
    loss = F.ctc_loss(x.log_softmax(1), torch.tensor([1]), [3], [1])
    (gradient,) = torch.autograd.grad(loss, x, create_graph=True)
    with pytest.raises(RuntimeError) as missing:
        gradient.sum().backward()
    with pytest.raises(RuntimeError) as other:
        x @ x
    assert internals.lacks_derivative(missing.value)
    assert not internals.lacks_derivative(other.value)


def test_unwatched():
    with Calls() as calls:
        with internals.unwatched():
            torch.ones(1)
        torch.zeros(1)
    assert list(calls.seen) == [torch.zeros]


@pytest.mark.parametrize("packed", [False, True])
@pytest.mark.parametrize("kind", [nn.RNN, nn.GRU, nn.LSTM])
def test_recurrent_arguments(kind, packed):
    layer = kind(4, 5, 2, bias=False, batch_first=True, dropout=0.25, bidirectional=True)
    x = torch.rand(2, 3, 4)
    with Calls() as calls:
        layer.eval()(pack_padded_sequence(x, [3, 1], batch_first=True) if packed else x)
    (args,) = (calls.seen[f] for f in (torch.rnn_tanh, torch.gru, torch.lstm) if f in calls.seen)
    sizes, (hx, weights, *settings), batch_first = internals.recurrent_arguments(args[1:])
    assert sizes.tolist() == [2, 1, 1] if packed else sizes is None
    assert (hx[0] if kind is nn.LSTM else hx).shape == (4, 2, 5)
    assert list(map(id, weights)) == list(map(id, layer.parameters()))
    assert (*settings, batch_first) == (False, 2, 0.25, False, True, not packed)


OPERATIONS = {
    "View": lambda x: x.view(-1),
    "UnsafeView": lambda x: x.T.reshape(-1),
    "ReshapeAlias": lambda x: x[:, :2].reshape(3, 2, 1),
    "T": lambda x: x.t(),
    "Transpose": lambda x: x.transpose(0, 1),
    "Permute": lambda x: x.permute(1, 0),
    "Squeeze": lambda x: x[None].squeeze(0),
    "Unsqueeze": lambda x: x.unsqueeze(0),
    "Clone": torch.clone,
    "ToCopy": lambda x: x.double(),
    "LogSoftmax": lambda x: x.log_softmax(1),
    "Softmax": lambda x: x.softmax(1),
    "Sigmoid": torch.sigmoid,
    "Log": torch.log,
    "Add": lambda x: x + 1,
    "Clamp": lambda x: x.clamp(0, 1),
    "ClampMin": lambda x: x.clamp_min(0),
    "CheckpointFunction": lambda x: checkpoint(torch.sin, x, use_reentrant=True),
}
MOVERS = {
    "Index": lambda x: x[IDS],
    "IndexSelect": lambda x: x.index_select(0, IDS),
    "Gather": lambda x: x.gather(0, IDS[:, None]),
    "Scatter": lambda x: x.scatter(0, IDS[:, None], x),
    "Take": lambda x: x.take(IDS),
    "Put": lambda x: x.put(IDS, x.new_ones(3)),
    "Sort": lambda x: x.sort(0)[0],
    "Topk": lambda x: x.topk(2, 0)[0],
    "Embedding": lambda x: F.embedding(IDS, x),
    "Select": lambda x: x[0],
    "Unbind": lambda x: x.unbind()[0],
    "MaskedSelect": lambda x: x.masked_select(x > 0.5),
    "MaskedScatter": lambda x: x.masked_scatter(x > 0.5, x),
    "PackPaddedSequence": lambda x: pack_padded_sequence(x, [3, 2, 1, 1]).data,
}


def test_operation_gives_the_names_that_are_matched_on():
    every = OPERATIONS | MOVERS
    results = {name: f(matrix()) for name, f in every.items()}  # a node may go with its tensor
    assert {name: internals.operation(x.grad_fn) for name, x in results.items()} == {
        name: name for name in every
    }
    assert {*RESHAPES, *LAYOUTS, *_LINKS, *_BETWEEN, *_MOVERS} <= every.keys()


@pytest.mark.parametrize("name", MOVERS)
def test_operations_that_move_examples_are_recognised(name):
    assert may_reorder(survey(edges_of(MOVERS[name](matrix()))), count=3)


def test_a_function_that_is_differentiable_once_leaves_an_error_node():
    class Once(torch.autograd.Function):
        forward = staticmethod(lambda context, x: 2 * x)
        backward = staticmethod(once_differentiable(lambda context, seed: 2 * seed))

    (gradient,) = torch.autograd.grad(
        Once.apply(x := matrix()).square().sum(), x, create_graph=True
    )
    assert "Error" in survey(edges_of(gradient)).nodes.values()


def test_a_leafs_node_has_its_variable():
    x = matrix()
    assert list(survey(edges_of(x.sin())).leaves) == [id(x)]


def test_every_name_has_a_test():
    tested = set(re.findall(r"internals\.(\w+)", Path(__file__).read_text("utf-8")))
    tree, names = ast.parse(Path(internals.__file__).read_text("utf-8")), set()
    for node in tree.body:
        if isinstance(node, ast.FunctionDef | ast.Assign):
            names.add(node.name if isinstance(node, ast.FunctionDef) else node.targets[0].id)
    assert names <= tested


def test_no_other_module_uses_a_private_name():
    """Any private attribute of another object, or private import, would be PyTorch's."""

    def private_names(node):
        if isinstance(node, ast.Attribute) and ast.unparse(node.value) not in ("self", "super()"):
            return [node.attr] if node.attr != "aten" else ["_aten"]
        if isinstance(node, ast.Import | ast.ImportFrom):
            return re.findall(r"\w+", ast.unparse(node))
        if isinstance(node, ast.Call) and ast.unparse(node.func).endswith("attr"):
            return [arg.value for arg in node.args[1:2] if isinstance(arg, ast.Constant)]
        return []

    own = Path(internals.__file__)
    found = {
        (path.name, name)
        for path in own.parent.rglob("*.py")
        for node in ast.walk(ast.parse(path.read_text("utf-8")))
        for name in private_names(node)
        if re.match("_[^_]", name) and name != "_make"  # a named tuple's, and public
    }
    assert {file for file, _ in found} == {own.name}, found
