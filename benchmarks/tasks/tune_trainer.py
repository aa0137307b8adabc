"""The peer of `tune`: the same encoder, batches' size and epochs, under `Trainer` with AdamW.

    python -m benchmarks.tasks.tune_trainer train DATA OUT RATE
    python -m benchmarks.tasks.tune_trainer test DATA OUT

Each prints JSON. Training groups rows by length, as ours does, and keeps the epoch with the best
figure on the validation file. The tagger is the usual one: BIO tags on each word's first subword.
"""

import json
import sys
from contextlib import redirect_stdout
from pathlib import Path

import transformers as hf
from seqeval.metrics import f1_score

from benchmarks.tasks.pairs import SIDES, records
from benchmarks.tasks.tag import blocks_of
from benchmarks.tasks.tune import DATA, DataSet
from newtoncg.tasks.families.minibatch import epoch_count
from newtoncg.tasks.settings import TrainSettings

OURS = TrainSettings(model="pretrained", tune="all")
_LONGEST, _IGNORED = 256, -100


def _read(data: DataSet, path: Path) -> list[tuple]:
    """Return each row's texts or words, and its label or tags."""
    if data.name == "sick":
        return [([row[s] for s in SIDES], row["entailment_judgment"]) for row in records(path)]
    if data.name == "sst2":
        return [([line[2:]], line[0]) for line in path.read_text("utf-8").splitlines()]
    return [tuple(zip(*map(str.split, b.splitlines()), strict=True)) for b in blocks_of(path)]


def _trainer(data: DataSet, source: str, scored: Path, out: str, rate: float) -> hf.Trainer:
    tagged, rows = data.figure == "f1", _read(data, data.paths()[0])
    names = sorted({name for _, label in rows for name in (label if tagged else [label])})
    tokenizer = hf.AutoTokenizer.from_pretrained(source, model_max_length=_LONGEST)

    def encoded(texts, label):
        if not tagged:
            return {**tokenizer(*texts, truncation=True), "labels": names.index(label)}
        row = tokenizer(list(texts), is_split_into_words=True, truncation=True)
        words = row.word_ids()
        firsts = [None if w == v else w for v, w in zip([None, *words], words, strict=False)]
        return {**row, "labels": [_IGNORED if w is None else names.index(label[w]) for w in firsts]}

    def figure(found):
        answers, wanted = found.predictions.argmax(-1), found.label_ids
        if not tagged:
            return {"figure": float((answers == wanted).mean())}
        tags = (
            [[names[i] for i in row[w != _IGNORED]] for row, w in zip(side, wanted, strict=True)]
            for side in (wanted, answers)
        )
        return {"figure": float(f1_score(*tags))}

    hf.set_seed(0)
    auto = hf.AutoModelForTokenClassification if tagged else hf.AutoModelForSequenceClassification
    arguments = hf.TrainingArguments(
        out,
        learning_rate=rate,
        num_train_epochs=epoch_count(OURS, len(rows)),
        per_device_train_batch_size=OURS.batch_size,
        warmup_steps=0.05,
        train_sampling_strategy="group_by_length",
        eval_strategy="epoch",
        save_strategy="best",
        save_only_model=True,
        save_total_limit=1,
        load_best_model_at_end=True,
        metric_for_best_model="figure",
        use_cpu=True,
        disable_tqdm=True,
    )
    return hf.Trainer(
        auto.from_pretrained(source, num_labels=len(names)),
        arguments,
        hf.DataCollatorForTokenClassification(tokenizer) if tagged else None,
        train_dataset=[encoded(*row) for row in rows],
        eval_dataset=[encoded(*row) for row in _read(data, scored)],
        processing_class=tokenizer,
        compute_metrics=figure,
    )


def main(command: str, name: str, out: str, rate: str = "0") -> float:
    data = DATA[name]
    _, validation, test = data.paths()
    if command == "test":
        return _trainer(data, out, test, out, 0).evaluate()["eval_figure"]
    trainer = _trainer(data, OURS.embeddings, validation, out, float(rate))
    trainer.train()
    trainer.save_model(out)
    return trainer.state.best_metric


if __name__ == "__main__":
    with redirect_stdout(sys.stderr):
        result = main(*sys.argv[1:])
    print(json.dumps({"figure": result}))
