"""Turning a scorer of words into one that needs no PyTorch."""

from dataclasses import replace
from functools import partial
from typing import Any

import torch
import torch.nn.functional as F

from newtoncg.inference.readers import subwords
from newtoncg.inference.tracing import graph, layers_of, network_parts, traced
from newtoncg.tasks.tag.linear.vectors import subword_vectors
from newtoncg.tasks.tag.scorers import OnnxWordScorer, WordBlend


def as_onnx(scorer: Any) -> Any:
    """A frozen encoder's part of the scores is a graph, and the CRF's own part stays as it is."""
    if isinstance(scorer, WordBlend):
        return replace(scorer, members=list(map(as_onnx, scorer.members)))
    if scorer.kind != "pretrained":
        return scorer if scorer.kind == "crf" else OnnxWordScorer(network_parts(scorer))
    encoder, (weight, bias) = scorer.encoder, map(torch.from_numpy, scorer.head)
    head = graph(lambda x: F.normalize(x) @ weight + bias, {"words": torch.ones(3, len(weight))})
    reading = encoder.tokenizer, partial(subwords, lower_case=encoder.usage.lower_case)

    def vectors(ids: torch.Tensor, mask: torch.Tensor) -> torch.Tensor:
        return subword_vectors(layers_of(encoder, ids, mask))

    parts = traced(vectors, encoder.network, *reading, outputs=["subwords"], head=head)
    return WordBlend([replace(scorer, encoder=None, head=None), OnnxWordScorer(parts)], [1.0, 1.0])
