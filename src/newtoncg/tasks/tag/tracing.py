"""Turning a scorer of words into one that needs no PyTorch."""

from dataclasses import replace
from functools import partial
from typing import Any

import torch
import torch.nn.functional as F

from newtoncg.inference.readers import subwords
from newtoncg.inference.tracing import batch, graph, network_parts, packed
from newtoncg.tasks.tag.scorers import OnnxWordScorer, WordBlend


def as_onnx(scorer: Any) -> Any:
    """A frozen encoder's part of the scores is a graph, and the CRF's own part stays as it is."""
    if isinstance(scorer, WordBlend):
        return replace(scorer, members=list(map(as_onnx, scorer.members)))
    if scorer.kind != "pretrained":
        return scorer if scorer.kind == "crf" else OnnxWordScorer(network_parts(scorer))
    from newtoncg.inference.scorers.pretrained import subword_vectors  # It needs an extra.

    encoder, (weight, bias) = scorer.encoder, map(torch.from_numpy, scorer.head)
    words = {"words": torch.ones(3, len(weight))}
    head = graph(lambda sums: F.normalize(sums) @ weight + bias, words, "logits")
    layers, network = encoder.layers, encoder.network
    body = graph(lambda *inputs: subword_vectors(layers(*inputs)), batch(), "subwords", of=network)
    reader = partial(subwords, lower_case=encoder.usage.lower_case)
    graphs = OnnxWordScorer(packed(encoder.tokenizer, reader, body, head))
    return WordBlend([replace(scorer, encoder=None, head=None), graphs], [1.0, 1.0])
