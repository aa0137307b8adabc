"""Finding the English caption of a German one: our default, and sentence-transformers' trainer.

Both tune the default encoder for one epoch over Multi30k's first 5,000 pairs, in batches of 32.
The peer's rate is chosen on the validation pairs. Seconds count a whole process, up to its save.
"""

import gzip
import json
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.tasks import data_folder
from benchmarks.tasks.command import RUNS, newtoncg, once, python

ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
MODEL = RUNS / "embed-model"
PAIRS, RATES = 5000, (1e-4, 3e-4, 1e-3)


def captions(split: str) -> dict[str, list[str]]:
    def lines(language: str) -> list[str]:
        with gzip.open(data_folder() / "multi30k" / f"{split}.{language}.gz", "rt") as file:
            return [line.strip() for line in file][:PAIRS]

    return {"query": lines("de"), "positive": lines("en")}


def write_pairs(split: str, folder: str) -> Path:
    pairs, path = captions(split), Path(folder, f"{split}.jsonl")
    records = (dict(zip(pairs, row, strict=True)) for row in zip(*pairs.values(), strict=True))
    path.write_text("".join(json.dumps(record) + "\n" for record in records), "utf-8")
    return path


def run() -> list[dict]:
    peers = {rate: peer(rate) for rate in RATES}
    best = max(RATES, key=lambda rate: peers[rate]["val"])
    systems = {
        "newtoncg": tuned() | {"test": once("embed-test", lambda: _recall("test_2016_flickr"))}
    }
    systems[f"sentence-transformers, rate {best:g}"] = peers[best]
    return [
        {"data": "multi30k", "system": name, "recall at 1": it["test"], "seconds": it["seconds"]}
        for name, it in systems.items()
    ]


def peer(rate: float) -> dict:
    def measure() -> dict:
        return json.loads(python("-m", __name__, rate).out.splitlines()[-1])

    return once(f"embed-peer-{rate:g}", measure)


def tuned() -> dict:
    """Leave our model in `MODEL`."""

    def measure() -> dict:
        with tempfile.TemporaryDirectory() as folder:
            files = write_pairs("train", folder), "--validation", write_pairs("val", folder)
            run = newtoncg("train", *files, "--out", MODEL, "--overwrite")
            return {"seconds": run.cpu_seconds, "val": run.json["validation"]["recall_at_1"]}

    return once("embed-newtoncg", measure)


def _recall(split: str) -> float:
    with tempfile.TemporaryDirectory() as folder:
        return newtoncg("evaluate", MODEL, write_pairs(split, folder)).json["recall_at_1"]


def _train_peer(rate: float) -> dict:
    import sentence_transformers as st
    from datasets import Dataset
    from sentence_transformers.sentence_transformer.losses import MultipleNegativesRankingLoss

    model = st.SentenceTransformer(ENCODER, device="cpu")
    with tempfile.TemporaryDirectory() as out:
        arguments = st.SentenceTransformerTrainingArguments(
            out,
            num_train_epochs=1,
            per_device_train_batch_size=32,
            learning_rate=rate,
            warmup_steps=0.1,
            batch_sampler="no_duplicates",
            save_strategy="no",
            report_to="none",
            disable_tqdm=True,
        )
        data, loss = Dataset.from_dict(captions("train")), MultipleNegativesRankingLoss(model)
        st.SentenceTransformerTrainer(model, arguments, data, loss=loss).train()
        model.save(out, create_model_card=False)
    figures = {"seconds": time.process_time()}
    for name, split in ("val", "val"), ("test", "test_2016_flickr"):
        queries, texts = captions(split).values()
        found = model.similarity(model.encode(queries), model.encode(texts)).argmax(1)
        figures[name] = sum(texts[n] == text for n, text in zip(found, texts, strict=True))
        figures[name] /= len(texts)
    return figures


if __name__ == "__main__":
    print(json.dumps(_train_peer(float(sys.argv[1]))))
