"""One folder for each class, one file for each text."""

from pathlib import Path

from newtoncg.data.corpora.examples import Examples, Skipped
from newtoncg.data.limits import MAX_FIELD, field_too_long
from newtoncg.data.source import decoded_lines, open_bytes
from newtoncg.data.text.cleaning import clean_text
from newtoncg.errors import InputError

_SYSTEM_FILES = {"thumbs.db", "desktop.ini", "__macosx", "__pycache__", "icon\r"}
_SPLITS = {"train", "training", "test", "testing", "dev", "val", "valid", "validation"}
TABLES = {".csv", ".tsv", ".jsonl", ".xlsx", ".parquet"}


def read_folders(root: Path, encoding: str) -> Examples:
    """Read every file below each subfolder of `root`. Files in `root` itself have no class."""
    folders = sorted(path for path in root.iterdir() if path.is_dir() and is_visible(path.name))
    if not folders:
        raise InputError(f"{root} has no folder for each class. Name one of its files instead.")
    if all(folder.name.lower() in _SPLITS for folder in folders):
        raise InputError(f"{root} holds splits, not classes. Name one, such as {folders[-1]}.")
    examples = Examples[str]([], [], source=str(root), unit="file", layout={"format": "folders"})
    files = ((folder, path) for folder in folders for path in sorted(folder.rglob("*")))
    visible = (
        (folder, path)
        for folder, path in files
        if path.is_file() and all(map(is_visible, path.parts[len(folder.parts) :]))
    )
    for number, (folder, path) in enumerate(visible, 1):
        if text := _read_text(path, encoding):
            examples.texts.append(text)
            examples.labels.append(folder.name)
            examples.lines.append(number)
        else:
            examples.skipped.append(Skipped(number, f"no text in {path.relative_to(root)}"))
    return examples


def is_visible(name: str) -> bool:
    backup = name.startswith("~$") or name.endswith("~")
    return not (name.startswith(".") or backup or name.lower() in _SYSTEM_FILES)


def _read_text(path: Path, encoding: str) -> str:
    if path.suffix.lower() in TABLES:
        raise InputError(
            f"{path} is a table, but a class's folder holds one text in each file. "
            "Name the table itself, or move it out."
        )
    lines, size = [], 0
    with open_bytes(path) as file:
        for line in decoded_lines(file, str(path), encoding):
            lines.append(line)
            if (size := size + len(line) + 1) > MAX_FIELD:
                raise field_too_long(str(path))
    return clean_text("\n".join(lines))
