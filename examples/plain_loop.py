"""NewtonCG in an ordinary PyTorch loop. Only the line that makes the optimizer differs."""

import torch
import torch.nn.functional as F
from torch import nn

from newtoncg import NewtonCG

torch.manual_seed(0)
points = torch.randn(4096, 2)
labels = (points.prod(1) > 0).long()  # do the two signs agree?
batches = list(zip(points.split(64), labels.split(64), strict=True))
held_out = batches.pop()

model = nn.Sequential(nn.Linear(2, 32), nn.ReLU(), nn.Linear(32, 2))
optimizer = NewtonCG(model)  # was: AdamW(model.parameters(), lr=...)


@torch.no_grad()
def evaluate():
    return F.cross_entropy(model(held_out[0]), held_out[1]).item()


before = evaluate()
for x, y in batches:
    optimizer.zero_grad()
    loss = F.cross_entropy(model(x), y)
    loss.backward()
    optimizer.step()
print(f"held-out loss: {before:.3f} -> {evaluate():.3f}")
