"""What `inspect` and `evaluate` show of running text."""

from typing import Any

import numpy as np

from newtoncg.data.text.documents import Documents
from newtoncg.tasks.inspection import ends
from newtoncg.tasks.report import Block, Report, Table, lines_of, shorten


def inspection_report(documents: Documents) -> Report:
    counts = _byte_counts(documents)
    record: dict[str, Any] = {
        "rows": documents.count,
        "bytes": documents.size,
        "characters": int(counts.sum() - counts[0x80:0xC0].sum()),  # Those go on a character.
        "line_ends": int(counts[ord("\n")]),
        "baseline_bits_per_byte": _entropy(counts),
        "start": next(documents.passages(300)).text,
        "empty_files": documents.empty,
    }
    blocks: list[Block] = [
        f"{documents.name}: {documents.count:,} document{'s' * (documents.count > 1)}",
        "{bytes:,} bytes, {characters:,} characters, {line_ends:,} line ends".format(**record),
        "Byte frequencies alone give {baseline_bits_per_byte:.3f} bits a byte.".format(**record),
        "It starts: " + shorten(record["start"], 200),
        Table(["files with no text"], ends([(name,) for name in documents.empty])),
    ]
    return Report(record, blocks)


def evaluation_report(scores: dict[str, Any], documents: Documents) -> Report:
    record = scores | {"baseline_bits_per_byte": _entropy(_byte_counts(documents))}
    lines = lines_of(
        record,
        "Bits a byte  {bits_per_byte:.3f} (byte frequencies alone give "
        "{baseline_bits_per_byte:.3f})",
        "Loss         {loss:.4f} a token",
        "Tokens       {tokens:,}",
        "Bytes        {bytes:,}",
    )
    return Report(record | {"rows": documents.count}, list(lines))


def _byte_counts(documents: Documents) -> np.ndarray:
    counts = np.zeros(256, np.int64)
    for passage in documents.passages(1 << 20):
        counts += np.bincount(np.frombuffer(passage.text.encode(), np.uint8), minlength=256)
    return counts


def _entropy(counts: np.ndarray) -> float:
    """The bits a byte of the best model that reads no context."""
    shares = counts[counts > 0] / counts.sum()
    return float(shares @ np.log2(1 / shares))
