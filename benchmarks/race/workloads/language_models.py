"""The race's language models, new and pretrained, and its translator."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial

import numpy as np
import torch
import torch.nn.functional as F
from sacrebleu import corpus_bleu
from tokenizers import Tokenizer
from torch import Tensor, nn

from benchmarks.race.workloads import texts
from benchmarks.race.workloads.task import Task, device_of, shuffled
from newtoncg.data.options import ColumnNames
from newtoncg.data.text import subwords
from newtoncg.inference.likelihood import pair_figures, pair_logits
from newtoncg.models.translation.network import EncoderDecoder, Shape
from newtoncg.tasks.translate.translator import Translator


def _next_token(model: nn.Module, ids: Tensor, context: int, held: int) -> Task:
    """Windows of a text's first nine tenths, and `held` tokens of the rest."""
    cut = len(ids) * 9 // 10
    windows = ids[:cut].unfold(0, context + 1, context)
    validate = partial(_text_loss, model, ids[cut:], context, held)
    lengths = np.full(len(windows), context)
    return Task(model, lengths, lambda rows: _loss(model, windows[rows]), validate)


def _text_loss(model: nn.Module, ids: Tensor, context: int, tokens: int) -> float:
    """The loss on evenly spread windows."""
    count = tokens // context
    windows = ids.unfold(0, context + 1, (len(ids) - context - 1) // count)[:count]
    return torch.stack([_loss(model, own) for own in windows.split(512 // context)]).mean().item()


def _loss(model: nn.Module, windows: Tensor) -> Tensor:
    windows = windows.to(device_of(model))
    outputs = model(windows[:, :-1])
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


def plays() -> str:
    return "\n".join(texts.lines("tinyshakespeare/input.txt.gz"))


def restaurants() -> str:
    rows = sorted(texts.table("e2e/devset.csv.gz")[1:])  # so that held-out facts are new
    cut = len(rows) * 9 // 10
    return "\n".join(map("\n".join, shuffled(rows[:cut]) + rows[cut:]))


def _news() -> str:
    return "\n".join(texts.ag_news()[0][:500])


@cache
def _characters(read: Callable[[], str], most: int) -> Tensor:
    """Number a text's characters by their frequency. The rarest share the last number."""
    _, ids, counts = torch.tensor(list(map(ord, read()))).unique(True, True, True)
    return counts.argsort(stable=True, descending=True).argsort()[ids].clamp(max=most - 1)


def nano_gpt() -> Task:
    model = GPT(65, context=64, width=128, layers=4, heads=4)
    return _next_token(model, _characters(plays, 65), 64, held=16_384)


@cache
def _review_subwords() -> Tensor:
    reviews = list(texts.imdb()[0][:10_000])
    rows = subwords.encode(subwords.train_subwords(reviews[:2000], 1024), reviews, 1000)
    return torch.from_numpy(np.concatenate(rows)).long()


def gpt2(width: int, layers: int, held: int) -> Task:
    from transformers import GPT2Config, GPT2LMHeadModel

    shape = {"vocab_size": 1024, "n_positions": 128}
    shape |= {"n_embd": width, "n_layer": layers, "n_head": max(width // 64, 2)}
    no_dropout = dict.fromkeys(("resid_pdrop", "embd_pdrop", "attn_pdrop"), 0.0)
    ends = dict.fromkeys(("bos_token_id", "eos_token_id"), subwords.END)
    model = GPT2LMHeadModel(GPT2Config(**shape, **no_dropout, **ends, use_cache=False))
    return _next_token(model, _review_subwords(), 128, held)


def _headlines() -> str:
    rows = texts.lines("thucnews_zh/dev.txt") + texts.lines("thucnews_zh/test.txt")
    return "\n".join(row.partition("\t")[0] for row in shuffled(rows))


def llama() -> Task:
    from transformers import LlamaConfig, LlamaForCausalLM

    shape = {"hidden_size": 96, "intermediate_size": 256, "num_hidden_layers": 2}
    config = LlamaConfig(vocab_size=1500, num_attention_heads=3, use_cache=False, **shape)
    return _next_token(LlamaForCausalLM(config), _characters(_headlines, 1500), 64, held=8192)


@cache
def _tokens(read: Callable[[], str], name: str) -> Tensor:
    return torch.tensor(Tokenizer.from_pretrained(name).encode(read()).ids)


def pretrained(name: str, read: Callable[[], str], held: int, lora: bool = False) -> Task:
    """With `lora`, only adapters of rank 8 learn, on every linear layer but the head."""
    from peft import LoraConfig, get_peft_model
    from transformers import AutoModelForCausalLM

    model = AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32, use_cache=False)
    if lora:
        model = get_peft_model(model, LoraConfig(r=8, lora_alpha=16, target_modules="all-linear"))
    other = partial(_text_loss, model, _tokens(_news, name), 64, held // 2)
    task = _next_token(model, _tokens(read, name), 64, held)
    return replace(task, finish=lambda: {"loss on other text": other()})


@cache
def _multi30k() -> tuple[Tokenizer, list[list[str]], list[list[np.ndarray]]]:
    """The sources and targets to train on, and then those to validate on."""
    sides = [texts.lines(f"multi30k/{p}.{x}.gz") for p in ("train", "val") for x in ("de", "en")]
    tokenizer = subwords.train_subwords(sides[0] + sides[1], 5000)
    return tokenizer, sides, [subwords.encode(tokenizer, side, 128) for side in sides]


def translator() -> Task:
    """The network, the loss and the first weights of `newtoncg train --task translate`."""
    tokenizer, sides, (sources, targets, *held) = _multi30k()
    shape = Shape(model="transformer", max_length=128, width=128, layers=2, attention="additive")
    model = EncoderDecoder(shape, 5000, dropout=0.1)
    counts = torch.from_numpy(np.concatenate(targets)).bincount(minlength=5000)
    model.bias.detach().copy_((counts + 1).log())

    def loss(rows: np.ndarray) -> Tensor:
        batch = ([side[row] for row in rows] for side in (sources, targets))
        return F.cross_entropy(*pair_logits(model, *batch), label_smoothing=0.1)

    def bleu() -> dict[str, float]:
        written = Translator(model, tokenizer, 2.0, ColumnNames()).predict(sides[2], beam=1)
        return {"BLEU": corpus_bleu(written, [sides[3]]).score}

    lengths = np.maximum(*([len(ids) for ids in side] for side in (sources, targets)))
    return Task(model, lengths, loss, lambda: pair_figures(model, *held)["loss"], bleu)
