"""`--model auto --time 300` on six test sets, beside single models and peers under that limit.

Run it on one idle core: its seconds are on the wall clock. A single model that `auto` trained is
scored as it stands, and only the others are trained by commands of their own.
"""

import io
import json
import sys
import tempfile
import time
from contextlib import redirect_stdout
from functools import cache
from unittest.mock import patch

from benchmarks.tasks import data_folder, page
from benchmarks.tasks.command import RUNS, newtoncg, once, python

SECONDS = 300
_SICK = "--text-column=sentence_A", "--pair-column=sentence_B", "--label-column=entailment_judgment"
SETS = {  # The figure, the training file, the test file, and the flags that read the first
    "banking77": ("accuracy", "train.csv", "test.csv"),
    "sst2": ("accuracy", "stsa.binary.train", "stsa.binary.test"),
    "goemotions": ("micro_f1", "train.tsv.gz", "dev.tsv", "--task=multilabel"),
    "sick": ("accuracy", "SICK_train.txt", "SICK_test_annotated.txt", *_SICK),
    "germeval2018": (
        "accuracy",
        "germeval2018.training.txt",
        "germeval2018.test.txt",
        "--label-column=2",
    ),
    "ncbi_disease": ("f1", "train.tsv.gz", "test.tsv"),
}
OTHERS = {  # Single models that may fit in the time, and that `auto` cuts short or never tries
    "sst2": [("--model=pretrained", "--tune=lora")],
    "ncbi_disease": [("--model=pretrained",)],
}
# Other benchmarks have these peers' whole searches, which took less than the limit.
SEARCHED = {
    "goemotions": ("multilabel", "micro F1"),
    "sick": ("pairs", "accuracy"),
    "ncbi_disease": ("tag", "F1"),
}


def run() -> list[dict]:
    return list(map(_row, SETS))


def contest(name: str) -> dict:
    module = "benchmarks.tasks.auto"
    return once(f"auto/auto-{name}", lambda: python("-m", module, name, time.time()).json)


def single(name: str, *flags: str) -> dict:
    def measure() -> dict:
        folder, (key, train, test, *reading) = data_folder() / name, SETS[name]
        with tempfile.TemporaryDirectory() as out:
            seconds = newtoncg("train", folder / train, *reading, *flags, "--out", out).cpu_seconds
            return {"score": newtoncg("evaluate", out, folder / test).json[key], "seconds": seconds}

    return once(f"auto/{name}{''.join(flags)}", measure)


def peer(name: str, system: str) -> dict:
    def measure() -> dict:
        done = python("-m", "benchmarks.tasks.auto_peers", system, name)
        return done.json | {"seconds": done.cpu_seconds}

    return once(f"auto/{system}-{name}", measure)


def _row(name: str) -> dict:
    found = contest(name)
    tried = {each["name"]: each for each in found["candidates"] if "test" in each}
    row = {"data": name, "auto": tried[found["kept"]]["test"], "it kept": found["kept"]}
    singles = {
        model: {"score": each["test"], "seconds": each["train_seconds"]}
        for model, each in tried.items()
        if " + " not in model
    }
    singles |= {" ".join(flags): single(name, *flags) for flags in OTHERS.get(name, ())}
    fitting = (model for model in singles if singles[model]["seconds"] <= SECONDS)
    best = max(fitting, key=lambda model: singles[model]["score"])
    row |= {"best single": singles[best]["score"], "which is": best.rpartition("=")[2]}
    if name in SEARCHED:
        benchmark, key = SEARCHED[name]
        stored = json.loads((page.RESULTS / f"{benchmark}.json").read_bytes())
        row["linear peer"] = stored["rows"][1][key]
    else:
        row["linear peer"] = peer(name, "scikit-learn")["score"]
    if name != "ncbi_disease":
        row["fastText"] = peer(name, "fasttext")["score"]
    return row | {"seconds": found["seconds"]}


def _train_and_score(name: str, started: float) -> dict:
    """Run the command in this process, and then score every candidate, kept or not."""
    from newtoncg.cli.main import main
    from newtoncg.data.options import ReadOptions
    from newtoncg.tasks.families.auto import _Contest
    from newtoncg.tasks.spec import Data

    folder, (key, train, test, *reading) = data_folder() / name, SETS[name]
    flags = (
        "--model=auto",
        f"--time={SECONDS}",
        f"--out={RUNS}/auto/{name}",
        "--overwrite",
        "--json",
    )
    watched = patch.object(_Contest, "decide", autospec=True, side_effect=_Contest.decide)
    with watched as decide, redirect_stdout(out := io.StringIO()):
        main(["train", str(folder / train), *reading, *flags])
    report, (held,) = json.loads(out.getvalue()), decide.call_args.args
    report["seconds"], spec = time.time() - started, held.run.settings.spec
    for each in (each for each in report["candidates"] if not each["note"]):
        model = held.trained[each["name"]].model
        if " + " not in each["name"]:
            _remember(model.scorer, "scores" if hasattr(model.scorer, "scores") else "logits")
        rows = spec.read(Data(str(folder / test), ReadOptions(trained_on=model.columns)), model)
        options = {option.name: option.default for option in spec.evaluate_options}
        each["test"] = spec.evaluate(model, rows, options | {"mistakes": 0}).record[key]
    return report


def _remember(scorer: object, method: str) -> None:
    """Spare a blend from scoring the test rows again. A tagger changes the scores that it gets."""
    score = getattr(scorer, method)
    known = cache(lambda texts: score(json.loads(texts)))
    object.__setattr__(scorer, method, lambda texts: known(json.dumps(texts)) + 0)


if __name__ == "__main__":
    print(json.dumps(_train_and_score(sys.argv[1], float(sys.argv[2]))))
