"""Turning scorers into ONNX graphs. Each takes a batch that is padded on the right."""

import io
import warnings
from collections.abc import Callable
from copy import deepcopy
from dataclasses import replace
from functools import partial
from typing import Any, cast

import torch
import torch.nn.functional as F
from tokenizers import Tokenizer
from torch import Tensor, nn

from newtoncg.errors import InputError
from newtoncg.inference import readers
from newtoncg.inference.scorers.arrays import ArrayScorer
from newtoncg.inference.scorers.blend import Blend
from newtoncg.inference.scorers.onnx import HEAD, NETWORK, TOKENIZER, OnnxPairScorer, OnnxScorer
from newtoncg.inference.scorers.scorer import takes_pairs
from newtoncg.models.architectures import self_attention
from newtoncg.models.linear import compared, per_class
from newtoncg.storage.model_folder import Parts

_MOST_BYTES = 2 * 10**9  # Of one protobuf message.


def as_onnx(scorer: Any, outputs: int) -> Any:
    """Return a scorer of texts that needs no PyTorch. One of n-grams is that already."""
    if isinstance(scorer, Blend):
        return replace(scorer, members=[as_onnx(member, outputs) for member in scorer.members])
    if isinstance(scorer, ArrayScorer):
        return scorer
    parts = _frozen(scorer, outputs) if hasattr(scorer, "encoder") else network_parts(scorer)
    return (OnnxPairScorer if takes_pairs(scorer) else OnnxScorer)(parts)


def network_parts(scorer: Any) -> Parts:
    """Trace a `network` that maps the ids from a `reader`, and their mask, to logits."""
    network, reader, tokenizer = scorer.network, scorer.reader, deepcopy(scorer.tokenizer)

    def logits(ids: Tensor, mask: Tensor, *segments: Tensor) -> Tensor:
        if stock:
            ids, mask = torch.stack([ids, *(segments or [ids * 0])], 2), mask[..., None]
        return network(ids, (mask[..., 0] if reader.func is readers.whole_words else mask) > 0)

    token = {readers.whole_words: [3], readers.first_tokens: [2] * takes_pairs(scorer)}
    inputs = batch(*token.get(reader.func, []))
    if not (stock := hasattr(network, "inner")):
        tokenizer.post_processor = None  # So that other programs get the same ids from it.
        tokenizer.enable_truncation(reader.keywords["most"])
    elif network.segmented and (takes_pairs(scorer) or any(tokenizer.encode("a").type_ids)):
        inputs["token_type_ids"] = inputs["input_ids"] * 0
    return packed(tokenizer, reader, graph(logits, inputs, "logits", of=network))


def packed(tokenizer: Tokenizer, reader: partial, *graphs: bytes) -> Parts:
    """Take the network's graph, and then any head's."""
    files = dict(zip((NETWORK, HEAD), graphs, strict=False))
    config = {"reader": reader.func.__name__, "keywords": reader.keywords}
    return Parts(config, {}, files | {TOKENIZER: tokenizer.to_str().encode()})


def batch(*token: int) -> dict[str, Tensor]:
    """Return inputs with padding, without which a library may leave the mask out."""
    ids, mask = torch.ones(2, 3, 2, *token, dtype=torch.long)
    mask[0, -1] = 0
    return {"input_ids": ids, "attention_mask": mask}


def graph(function: Callable, inputs: dict[str, Tensor], *outputs: str, of: Any = None) -> bytes:
    """Trace a function `of` a network, by TorchScript: `torch.export` fixes an RNN's length."""
    whole: Any = nn.ModuleList([of] if of else []).eval()
    if sum(weight.nbytes for weight in whole.parameters()) > _MOST_BYTES:
        raise InputError("This network is past the limit of 2 GB for an ONNX file.")
    whole.forward, file = function, cast(Any, io.BytesIO())
    for layer in whole.modules():
        if isinstance(layer, nn.MultiheadAttention):
            layer.forward = partial(_attend, layer)  # type: ignore[assignment]
    axes = {name: {0: "batch", 1: "time"} if of else {0: "batch"} for name in inputs}
    names: Any = {"input_names": [*inputs], "output_names": [*outputs], "dynamic_axes": axes}
    with warnings.catch_warnings(action="ignore"), torch.enable_grad():  # So no layer is fused.
        torch.onnx.export(whole, (*inputs.values(),), file, dynamo=False, **names)
    return file.getvalue()


def _attend(layer: Any, x: Tensor, *_: Tensor, key_padding_mask: Tensor, **__: Any) -> list[Tensor]:
    """Stand in for the stock layer's self-attention, whose trace fits only one length."""
    projected = F.linear(x, layer.in_proj_weight, layer.in_proj_bias)
    return [layer.out_proj(self_attention(projected, key_padding_mask))]


def _frozen(scorer: Any, outputs: int) -> Parts:
    """The network gives single texts `logits` too, for programs that need no windows."""
    encoder, usage, paired = scorer.encoder, scorer.encoder.usage, takes_pairs(scorer)

    def logits(pooled: Tensor, *more: Tensor) -> Tensor:
        features = encoder.features(pooled)
        if more:
            features = torch.cat(compared(features, encoder.features(more[0]), more[1]), 1)
        scores = scorer.head.logits(features)
        return per_class(scores) if outputs > scorer.head.bias.numel() else scores

    def network(ids: Tensor, mask: Tensor) -> tuple[Tensor, ...]:
        pooled = encoder.pooled(encoder.layers(ids, mask), mask)
        return (pooled,) if paired else (logits(pooled), pooled)

    one = torch.ones(3, 1 + len(usage.pooling), encoder.network.config.hidden_size)
    pair = {"first": one, "second": one.clone(), "outlines": torch.ones(3, 4)}
    head = graph(logits, pair if paired else {"pooled": one}, "logits")
    body = graph(network, batch(), *["logits", "pooled"][paired:], of=encoder.network)
    keywords = {"whole": encoder.whole, "prompt": usage.prompt, "lower_case": usage.lower_case}
    return packed(encoder.tokenizer, partial(readers.prompted, **keywords), body, head)
