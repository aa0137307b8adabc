"""One folder for each class, one file for each text."""

import re
from pathlib import Path

from newtoncg.data.corpora.examples import Examples, Skipped, report_skipped
from newtoncg.data.limits import MAX_FIELD, field_too_long
from newtoncg.data.source import decoded, open_bytes
from newtoncg.data.text.cleaning import clean_text
from newtoncg.errors import InputError

_HIDDEN = re.compile(r"(?i)\..*|~\$.*|.*~|thumbs\.db|desktop\.ini|__macosx|__pycache__|icon\r")
_SPLITS = {"train", "training", "test", "testing", "dev", "val", "valid", "validation"}
TABLES = {".csv", ".tsv", ".jsonl", ".xlsx", ".parquet"}


def read_folders(root: Path, encoding: str) -> Examples:
    """Read every file below each subfolder of `root`. Files in `root` itself have no class."""
    files = [path.relative_to(root) for path in visible_files(root) if path.parent != root]
    if not files:
        raise InputError(f"{root} has no folder for each class. Name one of its files instead.")
    if all(file.parts[0].lower() in _SPLITS for file in files):
        example = root / files[-1].parts[0]
        raise InputError(f"{root} holds splits, not classes. Name one, such as {example}.")
    examples = Examples[str]([], [], source=str(root), unit="file", layout={"format": "folders"})
    for number, file in enumerate(files, 1):
        if file.suffix.lower() in TABLES:
            raise InputError(
                f"{root / file} is a table, but a class's folder holds one text in each file. "
                "Name the table itself, or move it out."
            )
        if text := clean_text(re.sub("\r\n?", "\n", read_text(root / file, encoding))):
            examples.add(number, text, file.parts[0])
        else:
            examples.skipped.append(Skipped(number, f"no text in {file}"))
    report_skipped(examples, len(examples), "row", "a text and a label")
    return examples


def visible_files(root: Path) -> list[Path]:
    """Return the files below a folder in order, less hidden ones and backups."""
    found = (path for top in root.iterdir() for path in (top, *top.rglob("*")) if path.is_file())
    return sorted(p for p in found if not any(map(_HIDDEN.fullmatch, p.parts[len(root.parts) :])))


def read_text(path: Path, encoding: str) -> str:
    """Return a whole file as one text."""
    text = ""
    with open_bytes(path) as file:
        for piece in decoded(file, str(path), encoding):
            text += piece
            if len(text) > MAX_FIELD:
                raise field_too_long(str(path))
    return text
