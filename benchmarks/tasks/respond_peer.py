"""Hugging Face's `Trainer` with AdamW on prompts and answers, and one scorer for both sides.

`train MODEL RATE FOLDER OUT` learns `FOLDER/train.csv` with the adapters, batch size, schedule and
prompt of `--task respond`. `score MODEL` gives the test figures of a model in a folder.
"""

import csv
import gzip
import json
import sys
from collections import defaultdict
from contextlib import redirect_stdout
from pathlib import Path

import torch
import transformers as hf

from benchmarks.tasks import data_folder

BATCH = 8


def records(path: Path) -> list[list[str]]:
    with (gzip.open if path.suffix == ".gz" else open)(path, "rt", encoding="utf-8") as file:
        return list(csv.reader(file))[1:]


def load(name: str) -> tuple:
    seq2seq = hf.AutoConfig.from_pretrained(name).is_encoder_decoder
    auto = hf.AutoModelForSeq2SeqLM if seq2seq else hf.AutoModelForCausalLM
    tokenizer = hf.AutoTokenizer.from_pretrained(name)
    tokenizer.pad_token = tokenizer.pad_token or tokenizer.eos_token
    return auto.from_pretrained(name), tokenizer, seq2seq


def encode(tokenizer, seq2seq: bool, prompt: str, answer: str | None = None) -> dict:
    def ids(text: str) -> list[int]:
        return tokenizer(text, add_special_tokens=False).input_ids

    end = [tokenizer.eos_token_id]
    asked = ids(prompt) + end if seq2seq else ids(f"User: {prompt}\nAssistant:\n")
    if answer is None:
        return {"input_ids": asked}
    wanted = ids(answer.strip()) + end
    if seq2seq:
        return {"input_ids": asked, "labels": wanted}
    return {"input_ids": asked + wanted, "labels": [-100] * len(asked) + wanted}


@torch.no_grad()
def loss_of(model, tokenizer, rows: list[dict]) -> float:
    rows, total, tokens = sorted(rows, key=lambda row: len(row["input_ids"])), 0.0, 0
    for start in range(0, len(rows), BATCH):
        batch = hf.DataCollatorForSeq2Seq(tokenizer)(rows[start : start + BATCH])
        count = int((batch["labels"] != -100).sum())
        total, tokens = total + count * model.eval()(**batch).loss.item(), tokens + count
    return total / tokens


def train(name: str, rate: str, folder: str, out: str) -> dict:
    import peft

    model, tokenizer, seq2seq = load(name)
    training, validation = (
        [encode(tokenizer, seq2seq, *row) for row in records(Path(folder, file))]
        for file in ("train.csv", "validation.csv")
    )
    torch.manual_seed(0)
    adapters = peft.LoraConfig(r=8, lora_alpha=16, target_modules="all-linear")
    model = peft.get_peft_model(model, adapters)
    arguments = hf.TrainingArguments(
        out,
        learning_rate=float(rate),
        num_train_epochs=1,
        per_device_train_batch_size=BATCH,
        warmup_steps=0.05,
        train_sampling_strategy="group_by_length",
        remove_unused_columns=False,
        save_strategy="no",
        report_to=[],
    )
    collator = hf.DataCollatorForSeq2Seq(tokenizer)
    hf.Trainer(model, arguments, train_dataset=training, data_collator=collator).train()
    model = model.merge_and_unload()
    model.save_pretrained(out)
    tokenizer.save_pretrained(out)
    return {"validation": loss_of(model, tokenizer, validation)}


def score(name: str) -> dict:
    """The loss is on one reference of each prompt, and BLEU is on all of them."""
    import sacrebleu

    (model, tokenizer, seq2seq), references = load(name), defaultdict(list)
    for prompt, answer in records(data_folder() / "e2e" / "testset_w_refs.csv.gz"):
        references[prompt].append(answer)
    rows = [encode(tokenizer, seq2seq, prompt, each[0]) for prompt, each in references.items()]
    loss, prompts, answers = loss_of(model, tokenizer, rows), sorted(references, key=len), []
    tokenizer.padding_side = "right" if seq2seq else "left"
    for start in range(0, len(prompts), 32):
        rows = [encode(tokenizer, seq2seq, prompt) for prompt in prompts[start : start + 32]]
        batch = tokenizer.pad(rows, return_tensors="pt")
        ids = model.generate(**batch, do_sample=False, max_new_tokens=80)
        ids = ids if seq2seq else ids[:, batch["input_ids"].shape[1] :]
        answers += tokenizer.batch_decode(ids, skip_special_tokens=True)
    most = max(map(len, references.values()))
    padded = [references[p] + [None] * (most - len(references[p])) for p in prompts]
    bleu = sacrebleu.corpus_bleu(answers, list(zip(*padded, strict=True))).score
    return {"loss": loss, "BLEU": bleu}


if __name__ == "__main__":
    with redirect_stdout(sys.stderr):
        result = {"train": train, "score": score}[sys.argv[1]](*sys.argv[2:])
    print(json.dumps(result))
