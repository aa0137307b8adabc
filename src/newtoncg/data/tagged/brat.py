"""brat's folders: each text in a `.txt` file, and its entities in the `.ann` beside it."""

import re
from pathlib import Path

from newtoncg.data.corpora.examples import Skipped
from newtoncg.data.corpora.folders import read_text, visible_files
from newtoncg.data.tagged.schemes import SPANS
from newtoncg.data.tagged.sentences import Tagged
from newtoncg.data.tagged.spans import Annotated, to_sentences
from newtoncg.errors import InputError

_ENTITY = re.compile(r"T\S*\t(\S+) (\d{1,9}) (?:\d+;\d+ )*(\d{1,9})\t(.*)")


def read_brat(root: Path, encoding: str) -> Tagged:
    """Read each document. An entity in fragments runs from its first to its last."""
    files = visible_files(root)
    if not any(path.suffix == ".ann" for path in files):
        raise InputError(f"{root} is a folder without brat's .ann files. Name one of its files.")
    records, skipped = [], []
    stems = sorted({path.with_suffix(".txt") for path in files if path.suffix in (".txt", ".ann")})
    for number, path in enumerate(stems, 1):
        text, notes = read_text(path, encoding), path.with_suffix(".ann")
        if text.strip() and notes.exists():
            items = list(map(_entity, re.findall(r"(?m)^T.*", read_text(notes, encoding))))
            records.append(Annotated(number, str(notes), text, items))
        else:
            skipped.append(Skipped(number, f"{path.name} has no text or no .ann"))
    return Tagged(to_sentences(records), SPANS, str(root), "file", skipped, {"format": "brat"})


def _entity(line: str) -> object:
    if not (match := _ENTITY.match(line)):
        return line
    span = {"label": match[1], "start": int(match[2]), "end": int(match[3])}
    return span if ";" in line.split("\t")[1] else span | {"text": match[4]}
