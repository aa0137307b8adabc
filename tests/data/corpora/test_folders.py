"""One folder for each class."""

import pytest

from newtoncg.data.corpora.read_examples import read_examples
from newtoncg.errors import InputError


def read(root, files):
    for name, content in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(content)
    return read_examples(root)


def test_hidden_files_are_left_out_and_empty_ones_reported(tmp_path):
    junk = [".git/HEAD", "pos/.DS_Store", "pos/Thumbs.db", "__MACOSX/a", "neg/.cache/a", "README"]
    files = {"neg/2020/a": b"dull\r\nfilm", "pos/a.txt": "café".encode("utf-16"), "pos/b": b"\n"}
    examples = read(tmp_path, files | dict.fromkeys(junk, b"\xff"))
    assert (examples.texts, examples.labels) == (["dull\nfilm", "café"], ["neg", "pos"])
    assert examples.skipped == [(3, "no text in pos/b")]


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"train/pos/a": b"x", "test/pos/a": b"x"}, "splits, not classes.*train"),
        ({"data.csv": b"x"}, "no folder for each class"),
        ({"a/data.csv": b"x"}, "is a table"),
        ({"a/b.txt": b"\n\xe9"}, "b.txt, line 2.*--encoding"),
    ],
)
def test_other_folders_are_refused(tmp_path, files, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, files)
