"""`torch.compile`: the optimizer leaves a compiled model compiled."""

import pytest
import torch

from newtoncg import NewtonCG
from tests.loops.kit import MLP, gap


@pytest.mark.parametrize("closure", [False, True])
def test_steps_run_compiled(closure):
    graphs, runs = [], []

    def backend(graph, inputs):
        graphs.append(graph)
        return lambda *args: runs.append(1) or graph(*args)

    torch.compiler.reset()
    model = torch.compile(MLP.model(), backend=backend, fullgraph=True)
    optimizer = NewtonCG(model)
    for step in range(20):
        if closure:
            optimizer.step(lambda step=step: MLP.loss(model, step))
        else:
            MLP.run(model, optimizer, [step])
    assert (len(graphs), len(runs)) == (1, 20 - closure)  # One closure is searched for an RNN.
    assert gap(model, MLP.trained(20), MLP.model()) < 1e-3
