"""Damaged and random files for every reader, which must read or refuse each of them.

`python -m tests.data.fuzz SECONDS [FIRST_SEED]` goes on for longer than the test does, and prints
the seed of each kind of crash.
"""

import gzip
import io
import json
import logging
import random
import struct
import sys
import tempfile
import time
import traceback
import zipfile
from contextlib import suppress
from functools import cache
from itertools import count
from pathlib import Path

import openpyxl
import pyarrow
import pyarrow.parquet

from newtoncg.data.corpora.inputs import read_inputs
from newtoncg.data.options import ColumnNames, ReadOptions
from newtoncg.data.tables.export import table_writer
from newtoncg.data.vectors.formats import read_vectors
from newtoncg.errors import InputError
from newtoncg.tasks import registry
from newtoncg.tasks.spec import Data

ROWS = [("Ada flew to Oslo", "pos"), ("Dull, and long", "neg"), ('A "fine" café', "pos")] * 2
SAMPLES = [
    *(
        head + "".join(row.format(t=t, l=label, i=i, p=i % 2) for i, (t, label) in enumerate(ROWS))
        for head, row in [
            ("text,label\n", '"{t} {i}",{l}\n'),
            ("Title\n\nid;en;de;answer\n", "{i};{t};{t} {i};reject\n"),
            ("text\tscore\n", "{t} {i}\t{i},5\n"),
            ("text|a|b\n", "{t} {i}|{p}|1\n"),
            ("sentence1,sentence2,labels\n", "One {i},Two {i},{l};x{p}\n"),
            ("text,labels\n", 'One {i},"[{p}, 1, 0]"\n'),
            ("", "{t} {i}\t{l}\n"),
            ("", "{l} {t}\n"),
            ("", "__label__{l} __label__x{p} {t}\n"),
            ("-DOCSTART- O\n\n", "Ada B-PER\nDiaz I-PER\nflew O\nto O\nOslo{i} B-LOC\n\n"),
            ("", "# a = b\n1\tAda\tada\tPROPN" + "\t_" * 6 + "\n2-3\tx" + "\t_" * 8 + "\n\n"),
            ("sentence,word,tag\n", "{i},Ada,S-PER\n{i},flew,O\n,far,O\n"),
            ("", '{{"text": "Ada flew {i}", "label": [[0, 3, "PER"]]}}\n'),
            ("", '{{"text": "Ada {i}", "spans": [{{"start": 0, "end": 3, "label": "PER"}}]}}\n'),
            ("", '{{"tokens": ["Ada", "flew"], "ner_tags": ["B-PER", "O"]}}\n'),
            ("", '{{"text": "One {i}", "cats": {{"a": {p}, "b": 1}}}}\n'),
            ("6 2\n", "word{i} 0.{i} -1e-{p} \n"),
            ("nlu:\n", "- intent: {l}\n  examples: |\n    - {t}\n"),
        ]
    ),
    json.dumps({"intents": [{"tag": label, "patterns": [t, t]} for t, label in ROWS]}, indent=1),
    json.dumps({"columns": ["text", "label"], "data": ROWS}),
]
KEYS = """text label labels id data train columns 0 1 tokens tags spans start end value answer
    score en de patterns""".split()  # noqa: SIM905
CELLS = [
    *KEYS,
    *(text for text, _ in ROWS),
    *"""pos neg a|b reject B-PER I-PER O -1 1.5 1e999 ² ٣ nan #N/A Total 2024-01-02 [] [0,1] ---
    __label__ _x0020_ _xD83D_ =1 sep=; ``` <a> 文本 \\ud83d \\u0000""".split(),  # noqa: SIM905
    *"\t\n\r ,;|\"'\\#[]{}:.-\0\ufeff\xa0\u2028",
    *["", "\n\n", "9" * 5000],
]
SCALARS = [None, True, 0, 1, -1, 3, 0.5, 10**30, 10**400, float("nan"), float("inf"), "\ud83d"]
FLAGS = {
    "text_column": [("1",), ("2",), ("text",), ("1", "2")],
    "label_column": ["1", "2", "3", "label"],
    "header": [True, False],
    "delimiter": [",", "tab", "space", "::", "]"],
    "quote": ["none", "'", "^"],
    "skip_rows": [1, 3],
    "sheet": ["1", "train"],
    "format": ["csv", "jsonl", "json", "xlsx", "parquet", "fasttext", "label-text", "lines"],
    "encoding": ["cp1252", "utf-16", "utf-7", "unicode_escape"],
    "literal_labels": [True],
    "trained_on": [ColumnNames(("text",), "label")],
}


def damaged(rng, content, pieces=CELLS):
    """Cut, repeat or insert a few stretches of bytes."""
    for _ in range(rng.choice([0, 1, 1, 2, 4, 12])):
        start = rng.choice([0, *[rng.randrange(len(content) + 1)] * 5])
        end = start + rng.choice([0, 0, 1, 1, 3, 20, 300])
        piece = rng.choice([b"", content[start:end] * 2, *[rng.choice(pieces).encode()] * 4])
        content = content[:start] + piece + content[end:]
    return content


def flipped(rng, content):
    """Change a few bytes in place, so that a binary format's offsets still hold."""
    changed = bytearray(content)
    for _ in range(rng.randrange(4)):
        changed[rng.randrange(len(changed))] = rng.choice([0, 1, 255, rng.randrange(256)])
    return bytes(changed)


def value(rng, depth):
    """Return any JSON value."""
    size = range(rng.randrange(4))
    match rng.randrange(4 if depth else 2):
        case 2:
            return [value(rng, depth - 1) for _ in size]
        case 3:
            return {rng.choice(KEYS): value(rng, depth - 1) for _ in size}
    return rng.choice(rng.choice([CELLS, SCALARS]))


def altered(rng, old):
    """Return a JSON value with a few of its parts replaced."""
    if rng.random() < 0.04:
        return value(rng, 2)
    if isinstance(old, dict):
        return {key: altered(rng, item) for key, item in old.items()}
    return [altered(rng, item) for item in old] if isinstance(old, list) else old


def grid(rng):
    width = rng.randrange(1, 5)
    return [rng.choices(CELLS, k=width) for _ in range(rng.randrange(1, 8))]


def sample_file(rng):
    return damaged(rng, rng.choice(SAMPLES).encode())


def grid_file(rng):
    return "\n".join(map(rng.choice(",;|\t ").join, grid(rng))).encode()


def json_file(rng):
    sample = rng.choice([sample for sample in SAMPLES if sample.startswith('{"')])
    records = [altered(rng, json.loads(line)) for line in sample.splitlines()]
    keys = rng.choices(KEYS, k=3)
    records = rng.choice([records, [{key: value(rng, 3) for key in keys}] * rng.randrange(1, 4)])
    return rng.choice([json.dumps(records), "\n".join(map(json.dumps, records))]).encode()


@cache
def workbook_parts():
    book, file = openpyxl.Workbook(), io.BytesIO()
    for row in [("text", "label", "score"), *((*row, 0.5) for row in ROWS)]:
        book.active.append(row)
    book.save(file)
    with zipfile.ZipFile(file) as archive:
        return {name: archive.read(name) for name in archive.namelist() if "docProps" not in name}


def workbook_file(rng):
    file, chosen = io.BytesIO(), rng.choice(["sheet1.xml"] * 3 + ["workbook.xml", ".rels"])
    with zipfile.ZipFile(file, "w") as archive:
        for name, part in workbook_parts().items():
            content = damaged(rng, part) if name.endswith(chosen) else part
            archive.writestr(zipfile.ZipInfo(name), content)
    return file.getvalue()


def parquet_file(rng):
    times = pyarrow.array([rng.randrange(2**62)] * 6, pyarrow.timestamp(rng.choice(["ms", "ns"])))
    columns = {"text": [t for t, _ in ROWS], "label": [0, 1, -1] * 2, "at": times}
    features = {"label": {"_type": "ClassLabel", "names": ["neg", "pos"]}, "text": [{}]}
    about = {"huggingface": json.dumps({"info": {"features": altered(rng, features)}})}
    file = io.BytesIO()
    pyarrow.parquet.write_table(pyarrow.table(columns, metadata=about), file)
    return flipped(rng, file.getvalue())


def word2vec_file(rng):
    records = (word.encode() + b" " + struct.pack("<2f", 0.5, -1) for word in KEYS[:3])
    return damaged(rng, b"3 2\n" + b"\n".join(records))


def packed_file(rng):
    content = sample_file(rng)
    wide = content.decode(errors="ignore").encode("utf-16")
    return flipped(rng, rng.choice([gzip.compress(content, mtime=0), wide]))


MAKERS = {
    sample_file: 12,
    grid_file: 6,
    json_file: 8,
    workbook_file: 1,
    parquet_file: 1,
    word2vec_file: 1,
    packed_file: 1,
}


def try_seed(seed, folder):
    """Give one file to every reader. Return how many read it; only `InputError` is caught."""
    rng = random.Random(seed)
    path = folder / f"data{rng.choice(['.txt', '.csv', '.tsv', '.jsonl'])}"
    path.write_bytes(rng.choices(list(MAKERS), list(MAKERS.values()))[0](rng))
    flags = rng.sample(list(FLAGS), rng.choice([0, 0, 0, 1, 2]))
    data = Data(str(path), ReadOptions(**{flag: rng.choice(FLAGS[flag]) for flag in flags}))

    def inspect(task):
        spec = registry.find(task or registry.choose(None, data))
        json.dumps(spec.inspect(spec.read(data), "data")[0], ensure_ascii=False).encode()

    def predict(suffix):
        inputs = read_inputs(path, data.options, known_labels=["pos", "neg"])
        write = table_writer(Path(f"out{suffix}"), inputs.layout)
        write(io.BytesIO(), inputs.columns, (item.cells for item in inputs.items))

    def vectors(encoding):
        return [vector() for _, vector in read_vectors(path, encoding)]

    suffix = rng.choice([".csv", ".jsonl", ".parquet"] * 3 + [".xlsx"])
    uses = [(inspect, task) for task in [None, *registry.names()]]
    done = 0
    for use, argument in [*uses, (predict, suffix), (vectors, data.options.encoding)]:
        with suppress(InputError):
            use(argument)
            done += 1
    return done


def main(seconds, first=0):
    logging.disable()
    end, places = time.monotonic() + seconds, set()
    with tempfile.TemporaryDirectory() as folder:
        for seed in count(first):
            try:
                try_seed(seed, Path(folder))
            except Exception as error:
                frames = traceback.extract_tb(error.__traceback__)
                last = [frame for frame in frames if "newtoncg" in frame.filename][-1:] or frames[
                    -1:
                ]
                if (place := f"{last[0].filename}:{last[0].lineno}") not in places:
                    places.add(place)
                    print(f"seed {seed}: {place}: {repr(error)[:200]}", flush=True)
            if time.monotonic() > end:
                break
    print(f"{seed + 1 - first} files, {len(places)} kinds of crash")
    return bool(places)


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
