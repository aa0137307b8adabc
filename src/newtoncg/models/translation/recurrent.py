"""LSTM and GRU encoder-decoders, with additive, dot-product or no attention."""

import torch
from torch import Tensor, nn

from newtoncg.models.architectures import CELLS

_ADDITIVE_WIDTH = 64  # Held for every pair of a source and a target position, so kept small.


class Recurrent(nn.Module):
    """A bidirectional encoder, whose final states start a one-way decoder.

    Attention reads the decoder's output and does not feed its next step, so that training runs
    the whole target through one recurrent call.
    """

    def __init__(self, cell: str, width: int, attention: str, dropout: float) -> None:
        super().__init__()
        self.rightward = CELLS[cell](width, width, batch_first=True)
        self.leftward = CELLS[cell](width, width, batch_first=True)
        self.decoder = CELLS[cell](width, width, batch_first=True)
        self.start = nn.Linear(2 * width, width)
        self.score = None if attention == "none" else _SCORES[attention](width)
        self.combine = nn.Sequential(
            nn.Dropout(dropout), nn.Linear(3 * width, width), nn.Tanh(), nn.LayerNorm(width)
        )

    def encode(self, vectors: Tensor, mask: Tensor) -> dict[str, Tensor]:
        last = mask.sum(1) - 1
        texts = torch.arange(len(mask), device=mask.device)
        times = torch.arange(mask.shape[1], device=mask.device)
        mirrored = texts[:, None], (last[:, None] - times).clamp(min=0)  # Padding stays last.
        rightward, _ = self.rightward(vectors)  # (batch, time, width)
        leftward, _ = self.leftward(vectors[mirrored])
        summary = torch.cat([rightward[texts, last], leftward[texts, last]], -1)
        start = self.start(summary)
        state = {"hidden": start.tanh()}
        if isinstance(self.decoder, nn.LSTM):
            state["cell"] = start
        if self.score is None:
            return state | {"summary": summary[:, None]}
        values = torch.cat([rightward, leftward[mirrored]], -1)
        return state | {"keys": self.score.key(values), "values": values, "mask": mask[:, None]}

    def decode(self, vectors: Tensor, state: dict[str, Tensor]) -> tuple[Tensor, dict[str, Tensor]]:
        if isinstance(self.decoder, nn.LSTM):
            before = state["hidden"][None], state["cell"][None]
            outputs, (hidden, cell) = self.decoder(vectors, before)
            state = state | {"hidden": hidden[0], "cell": cell[0]}
        else:
            outputs, hidden = self.decoder(vectors, state["hidden"][None])
            state = state | {"hidden": hidden[0]}
        return self.combine(torch.cat([outputs, self._context(outputs, state)], -1)), state

    def _context(self, outputs: Tensor, state: dict[str, Tensor]) -> Tensor:
        """Return what each target position takes from the source: (batch, time, 2 · width)."""
        if self.score is None:
            return state["summary"].expand(-1, outputs.shape[1], -1)
        scores = self.score(outputs, state["keys"])  # (batch, time, source time)
        return scores.masked_fill(~state["mask"], -torch.inf).softmax(-1) @ state["values"]


class _Additive(nn.Module):
    """Bahdanau's score: a small network on each pair of a query and a key."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.key = nn.Linear(2 * width, _ADDITIVE_WIDTH, bias=False)
        self.query = nn.Linear(width, _ADDITIVE_WIDTH)
        self.weigh = nn.Linear(_ADDITIVE_WIDTH, 1, bias=False)

    def forward(self, queries: Tensor, keys: Tensor) -> Tensor:
        return self.weigh((self.query(queries)[:, :, None] + keys[:, None]).tanh()).squeeze(-1)


class _Dot(nn.Module):
    """Luong's score: the dot product of a query and a key."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.key = nn.Linear(2 * width, width, bias=False)

    def forward(self, queries: Tensor, keys: Tensor) -> Tensor:
        return queries @ keys.mT


_SCORES: dict[str, type[_Additive | _Dot]] = {"additive": _Additive, "dot": _Dot}
