"""Queries and their texts, and tiny encoders in the layout of sentence-transformers."""

import json
from itertools import product

import torch
from safetensors.torch import save_file

from tests.fixtures.make_models import TOPICS, write_encoder

_WORDS = [word for words in TOPICS.values() for word in words[:4]]
# A query's words stand for the next ones in the list, which no untrained encoder knows.
PAIRS = [
    (f"what {_WORDS[a]} {_WORDS[b]} ?", f"the {_WORDS[(a + 1) % 12]} {_WORDS[(b + 1) % 12]} .")
    for a, b in product(range(12), repeat=2)
    if a < b
]


def write_records(path, records):
    path.write_text("".join(json.dumps(record) + "\n" for record in records), "utf-8")
    return path


def write_matches(path, pairs=PAIRS):
    return write_records(path, [{"query": query, "positive": text} for query, text in pairs])


def write_sentence_encoder(folder, pooling=None, stated=None, dense=False, seed=0):
    torch.manual_seed(seed)
    write_encoder(folder)
    paths = ["", "1_Pooling", *["2_Dense"] * dense]
    kinds = [f"sentence_transformers.models.{path[2:] or 'Transformer'}" for path in paths]
    files = {
        "modules.json": [
            {"idx": n, "name": str(n), "path": path, "type": kinds[n]}
            for n, path in enumerate(paths)
        ],
        "1_Pooling/config.json": {"word_embedding_dimension": 16, **(pooling or {})},
        "sentence_bert_config.json": {"max_seq_length": 16},
        "config_sentence_transformers.json": stated or {},
    }
    for path in paths:
        (folder / path).mkdir(exist_ok=True)
    if dense:
        files["2_Dense/config.json"] = {"in_features": 16, "out_features": 12}
        weights = {"linear.weight": torch.randn(12, 16) / 4, "linear.bias": torch.randn(12) / 4}
        save_file(weights, folder / "2_Dense" / "model.safetensors")
    for name, content in files.items():
        (folder / name).write_text(json.dumps(content))
    return folder
