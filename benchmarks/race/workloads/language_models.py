"""The benchmark's language models: nanoGPT's recipe for a CPU, and a stock GPT-2."""

import gzip
from functools import cache

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from benchmarks.race.workloads.data_sets import data_file
from newtoncg.data.corpora.imdb import read_imdb
from newtoncg.data.text import subwords

_WINDOWS = 50_000  # More than the longest run reads.
_VALIDATION_TOKENS = 32_768


class NextToken:
    """Windows of a text at random places, and evenly spread windows of a held-out text."""

    def __init__(
        self,
        model: nn.Module,
        train: Tensor,
        validation: Tensor,
        context: int,
        held_tokens: int = _VALIDATION_TOKENS,
    ) -> None:
        self.model, self.lengths = model, np.full(_WINDOWS, context)
        self._train = train.unfold(0, context + 1, 1)
        self._starts = np.random.default_rng(0).integers(len(self._train), size=_WINDOWS)
        count = _VALIDATION_TOKENS // context
        stride = (len(validation) - context - 1) // count
        self._validation = validation.unfold(0, context + 1, stride)[:count][
            :: _VALIDATION_TOKENS // held_tokens
        ]

    def loss(self, rows: np.ndarray) -> Tensor:
        return self._loss(self._train[self._starts[rows]])

    @torch.no_grad()
    def validate(self) -> dict[str, float]:
        self.model.eval()
        losses = [self._loss(windows) for windows in self._validation.chunk(32)]
        return {"loss": torch.stack(losses).mean().item()}

    def _loss(self, windows: Tensor) -> Tensor:
        windows = windows.to(next(self.model.parameters()).device)
        outputs = self.model(windows[:, :-1])
        logits = getattr(outputs, "logits", outputs)
        return F.cross_entropy(logits.flatten(0, 1), windows[:, 1:].flatten())


class _Block(nn.Module):
    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.norms = nn.ModuleList(nn.LayerNorm(width, bias=False) for _ in range(2))
        self.attend = nn.Linear(width, 3 * width, bias=False)
        self.attended = nn.Linear(width, width, bias=False)
        self.widen = nn.Linear(width, 4 * width, bias=False)
        self.narrow = nn.Linear(4 * width, width, bias=False)

    def forward(self, x: Tensor) -> Tensor:  # (batch, time, width)
        parts = self.attend(self.norms[0](x)).unflatten(2, (3, self.heads, -1))
        mixed = F.scaled_dot_product_attention(*parts.permute(2, 0, 3, 1, 4), is_causal=True)
        x = x + self.attended(mixed.transpose(1, 2).flatten(2))
        return x + self.narrow(F.gelu(self.widen(self.norms[1](x))))


class GPT(nn.Module):
    """A GPT with tied embeddings and no biases or dropout, initialised as GPT-2 is."""

    def __init__(self, symbols: int, context: int, width: int, layers: int, heads: int) -> None:
        super().__init__()
        self.tokens, self.places = nn.Embedding(symbols, width), nn.Embedding(context, width)
        self.blocks = nn.Sequential(*(_Block(width, heads) for _ in range(layers)))
        self.norm = nn.LayerNorm(width, bias=False)
        for name, weight in self.named_parameters():
            if weight.ndim == 2:
                residual = name.endswith(("attended.weight", "narrow.weight"))
                nn.init.normal_(weight, std=0.02 / (2 * layers) ** (0.5 * residual))

    def forward(self, ids: Tensor) -> Tensor:
        x = self.tokens(ids) + self.places(torch.arange(ids.shape[1], device=ids.device))
        return F.linear(self.norm(self.blocks(x)), self.tokens.weight)


@cache
def characters() -> tuple[Tensor, Tensor]:
    """The first nine tenths of Tiny Shakespeare, and the rest."""
    text = gzip.decompress(data_file("tinyshakespeare/input.txt.gz").read_bytes())
    ids = torch.tensor(list(text)).unique(return_inverse=True)[1]
    cut = int(0.9 * len(ids))
    return ids[:cut], ids[cut:]


def shakespeare(seed: int) -> NextToken:
    torch.manual_seed(seed)
    return NextToken(GPT(65, context=64, width=128, layers=4, heads=4), *characters(), 64)


@cache
def review_subwords(size: int) -> tuple[Tensor, Tensor]:
    """9,500 of IMDB's reviews laid end to end, and 500 others."""
    reviews = read_imdb().texts
    texts = [reviews[row] for row in np.random.default_rng(0).permutation(len(reviews))[:10_000]]
    rows = subwords.encode(subwords.train_subwords(texts[:2000], size), texts, 1000)
    train, validation = (np.concatenate(part) for part in (rows[:9500], rows[9500:]))
    return torch.from_numpy(train).long(), torch.from_numpy(validation).long()


def imdb_gpt2(
    seed: int,
    width: int = 64,
    layers: int = 2,
    heads: int = 2,
    held_tokens: int = _VALIDATION_TOKENS,
) -> NextToken:
    from transformers import GPT2Config, GPT2LMHeadModel

    shape = {"vocab_size": 1024, "n_positions": 128}
    shape |= {"n_embd": width, "n_layer": layers, "n_head": heads}
    no_dropout = dict.fromkeys(("resid_pdrop", "embd_pdrop", "attn_pdrop"), 0.0)
    ends = dict.fromkeys(("bos_token_id", "eos_token_id"), subwords.END)
    torch.manual_seed(seed)
    model = GPT2LMHeadModel(GPT2Config(**shape, **no_dropout, **ends, use_cache=False))
    return NextToken(model, *review_subwords(1024), 128, held_tokens)
