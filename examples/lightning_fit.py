"""NewtonCG under Lightning. Needs `pip install lightning`."""

import lightning
import torch
import torch.nn.functional as F
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

from newtoncg import NewtonCG


class Classifier(lightning.LightningModule):
    def __init__(self):
        super().__init__()
        self.net = nn.Sequential(nn.Linear(2, 32), nn.ReLU(), nn.Linear(32, 2))

    def training_step(self, batch, index):
        x, y = batch
        return F.cross_entropy(self.net(x), y)

    def validation_step(self, batch, index):
        self.log("loss", self.training_step(batch, index))

    def configure_optimizers(self):
        return NewtonCG(self)  # was: AdamW(self.parameters(), lr=...)


def loader(rows):
    points = torch.randn(rows, 2)
    labels = (points.prod(1) > 0).long()  # do the two signs agree?
    return DataLoader(TensorDataset(points, labels), batch_size=64)


torch.manual_seed(0)
model, training, held_out = Classifier(), loader(4096), loader(256)
trainer = lightning.Trainer(max_epochs=1, devices=1, logger=False, enable_checkpointing=False)
(before,) = trainer.validate(model, held_out, verbose=False)
trainer.fit(model, training, held_out)
print(f"held-out loss: {before['loss']:.3f} -> {trainer.callback_metrics['loss']:.3f}")
