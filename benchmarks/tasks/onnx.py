"""The models that the `auto` benchmark kept, through PyTorch, as ONNX graphs, and in int8.

Each answers 200 test texts in a new process, and then one short text, whose least time counts. The
graphs run where PyTorch cannot be imported: in `NEWTONCG_SERVING_PYTHON`, if that is set.
"""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.tasks import auto, data_folder
from benchmarks.tasks.command import RUNS, once, python
from newtoncg import load
from newtoncg.data.options import ReadOptions
from newtoncg.data.text.pairing import as_given
from newtoncg.tasks import registry

TEXTS = 200
_ANSWER = """
import json, sys, timeit
sys.modules.update(dict.fromkeys(sys.argv[2:]))
import newtoncg
model, texts = newtoncg.load(sys.argv[1]), json.load(sys.stdin)
short = "my card has not arrived"
one = [short if isinstance(texts[0], str) else (short, short)]
if hasattr(model, "predict_proba"):
    answers = [dict(zip(model.labels, row)) for row in model.predict_proba(texts).tolist()]
else:
    answers = [{str([*e.values()][:4]): e["probability"] for e in r} for r in model.predict(texts)]
least = min(timeit.repeat(lambda: model.predict(one), number=1, repeat=100))
print(json.dumps([answers, 1000 * least]))
"""


def run() -> list[dict]:
    names = "banking77", "sst2", "sick", "ncbi_disease"
    return [once(f"onnx/{name}", lambda name=name: _row(name)) for name in names]


def _row(name: str) -> dict:
    auto.contest(name)
    folder = RUNS / "auto" / name
    model, test = load(folder), data_folder() / name / auto.SETS[name][2]
    inputs = registry.find(model.task).read_inputs(
        model, test, ReadOptions(trained_on=model.columns)
    )
    texts = [item.text for item in inputs.items]
    texts = as_given(texts[:: len(texts) // TEXTS][:TEXTS])
    expected, milliseconds = _answer(sys.executable, folder, texts)
    row = {"data": name, "ms in PyTorch": milliseconds}
    for system, flags in {"ONNX": (), "int8": ("--quantize",)}.items():
        with tempfile.TemporaryDirectory() as out:
            print(
                python(
                    "-m", "newtoncg", "export", folder, "--format=onnx", f"--out={out}", *flags
                ).out
            )
            slim = os.environ.get("NEWTONCG_SERVING_PYTHON", sys.executable)
            found, milliseconds = _answer(slim, Path(out), texts, "torch")
        pairs = zip(expected, found, strict=True)
        gaps = [max((abs(a.get(n, 0) - b.get(n, 0)) for n in a | b), default=0) for a, b in pairs]
        row[f"ms in {system}"] = milliseconds
        row[f"change in {system}"] = f"{np.mean(gaps):.1g}; {max(gaps):.1g}"
    return row


def _answer(interpreter: str, folder: Path, texts: list, *barred: str) -> list:
    command = [interpreter, "-c", _ANSWER, folder, *barred]
    return json.loads(subprocess.check_output(command, input=json.dumps(texts), text=True))
