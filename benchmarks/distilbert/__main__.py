"""Fine-tune every layer of DistilBERT on 2,000 SST-2 sentences.

    python -m benchmarks.distilbert FOLDER newton-cg
    python -m benchmarks.distilbert FOLDER adamw

FOLDER holds stsa.binary.train and stsa.binary.dev. AdamW's rate is chosen on 500 other training
sentences, and only the chosen model sees the development set. Needs the `pretrained` extra.
"""

import argparse
import resource
import time
from functools import partial
from pathlib import Path

import numpy as np
import torch
from transformers import AutoModelForSequenceClassification, AutoTokenizer

from benchmarks.setup_process import prepare
from newtoncg import NewtonCG
from newtoncg.data.corpora.read_examples import read_examples
from newtoncg.data.text.batches import shuffled_batches
from newtoncg.training.optimizers import schedule, take_step

MODEL = "distilbert/distilbert-base-uncased"
TRAIN, HELD_OUT, BATCH = 2000, 500, 32

Batch = dict[str, torch.Tensor]


def batches(rows: list[tuple[str, str]], seed: int) -> list[Batch]:
    """Shuffled batches of sentences of about one length."""
    tokenizer = AutoTokenizer.from_pretrained(MODEL)
    lengths = np.array([len(tokenizer.tokenize(text)) for text, _ in rows])
    encoded = []
    for batch in shuffled_batches(lengths, -(-len(rows) // BATCH), np.random.default_rng(seed)):
        texts, labels = zip(*(rows[row] for row in batch), strict=True)
        inputs = tokenizer(texts, padding=True, return_tensors="pt", return_token_type_ids=False)
        encoded.append({**inputs, "labels": torch.tensor([int(label) for label in labels])})
    return encoded


@torch.no_grad()
def score(model: torch.nn.Module, data: list[Batch]) -> tuple[float, float]:
    """Loss and accuracy."""
    logits = torch.cat([model.eval()(**batch).logits for batch in data])
    labels = torch.cat([batch["labels"] for batch in data])
    loss = torch.nn.functional.cross_entropy(logits, labels)
    return loss.item(), logits.argmax(1).eq(labels).float().mean().item()


def train(data: list[Batch], rate: float | None) -> torch.nn.Module:
    torch.manual_seed(0)
    model = AutoModelForSequenceClassification.from_pretrained(MODEL, num_labels=2).train()
    if rate is None:
        optimizer = NewtonCG(model.parameters())
    else:
        optimizer = torch.optim.AdamW(model.parameters(), rate, fused=True)
    start = time.perf_counter()
    for step, batch in enumerate(data):
        schedule(optimizer, step, len(data))
        loss = take_step(optimizer, partial(lambda b: model(**b).loss, batch), 1.0, None)
        if step % 10 == 0:
            print(f"step {step}: loss {loss:.3f}, {time.perf_counter() - start:.0f} s", flush=True)
    path = optimizer.last_step.path if rate is None else f"rate {rate:g}"
    print(f"{path}: {len(data)} steps in {time.perf_counter() - start:.0f} s")
    return model


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("optimizer", choices=["newton-cg", "adamw"])
    parser.add_argument("--epochs", type=int, default=1)
    parser.add_argument("--rates", type=float, nargs="+", default=[3e-5, 1e-4, 3e-4])
    parser.add_argument("--threads", type=int, default=1)
    arguments = parser.parse_args()
    print(prepare(arguments.threads))

    def read(name: str) -> list[tuple[str, str]]:
        examples = read_examples(arguments.folder / f"stsa.binary.{name}")
        return list(zip(examples.texts, examples.labels, strict=True))

    rows = read("train")
    rows = [rows[row] for row in np.random.default_rng(0).permutation(len(rows))]
    data = [batch for epoch in range(arguments.epochs) for batch in batches(rows[:TRAIN], epoch)]
    held_out = batches(rows[TRAIN : TRAIN + HELD_OUT], 0)

    best_loss, best = torch.inf, None
    for rate in arguments.rates if arguments.optimizer == "adamw" else [None]:
        model = train(data, rate)
        loss, accuracy = score(model, held_out)
        print(f"held out: loss {loss:.3f}, accuracy {accuracy:.1%}", flush=True)
        if loss < best_loss:
            best_loss, best = loss, model
    loss, accuracy = score(best, batches(read("dev"), 0))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9
    print(f"development set: loss {loss:.3f}, accuracy {accuracy:.1%}; peak memory {peak:.1f} GB")


if __name__ == "__main__":
    main()
