"""Input past a stated limit is refused, with the limit."""

import gzip
import json
import zipfile

import pyarrow
import pyarrow.parquet
import pytest

from newtoncg.data import limits
from newtoncg.data.corpora.read_examples import read_examples
from newtoncg.errors import InputError

LONG = "x" * (limits.MAX_FIELD + 1)


@pytest.mark.parametrize("pattern", ["text,label\n{},a\n", '{{"text": "{}", "label": "a"}}\n'])
def test_field_size(tmp_path, pattern):
    (tmp_path / "data.jsonl").write_text(pattern.format(LONG))
    with pytest.raises(InputError, match=r"longer than the limit of 10,000,000"):
        read_examples((tmp_path / "data.jsonl").rename(tmp_path / "data"))


def test_a_json_document_may_be_one_line_longer_than_a_field(tmp_path):
    (tmp_path / "data").write_text(json.dumps([{"text": LONG[:1_000_000], "label": "a"}] * 12))
    assert len(read_examples(tmp_path / "data")) == 12


def test_classes(tmp_path):
    rows = "".join(f"some text,c{i}\n" for i in range(limits.MAX_CLASSES + 1))
    (tmp_path / "data").write_text("text,label\n" + rows)
    with pytest.raises(InputError, match="limit is 10,000 classes"):
        read_examples(tmp_path / "data")


def test_columns(tmp_path):
    (tmp_path / "data").write_text("text,label" + ",x" * limits.MAX_COLUMNS + "\none,a\n")
    with pytest.raises(InputError, match="limit is 20,000"):
        read_examples(tmp_path / "data")


def gzipped(path):
    path.write_bytes(gzip.compress(b"a,b\n" * 500_000))


def zipped(path):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/sharedStrings.xml", " " * 2_000_000)


def dictionary_encoded(path):
    pyarrow.parquet.write_table(pyarrow.table({"text": ["x" * 10_000] * 200}), path)


@pytest.mark.parametrize("write", [gzipped, zipped, dictionary_encoded])
def test_decompressed_size(tmp_path, monkeypatch, write):
    monkeypatch.setattr(limits, "ALWAYS_UNPACKED", 1_000_000)
    write(tmp_path / "data")
    with pytest.raises(InputError, match="decompresses to more than 1 MB"):
        read_examples(tmp_path / "data")
