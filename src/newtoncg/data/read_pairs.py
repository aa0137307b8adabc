"""Line-aligned files → pairs."""

from pathlib import Path

from newtoncg.data.options import NO_OPTIONS, ReadOptions
from newtoncg.data.pairs import Pairs
from newtoncg.data.source import decoded_lines, open_bytes
from newtoncg.data.texts import clean_text


def read_pairs(
    source: str | Path, options: ReadOptions = NO_OPTIONS, target: Path | None = None
) -> Pairs:
    """Read two files whose lines go together."""
    assert target
    pairs = Pairs(str(source))
    sides = zip(_lines(Path(source), options), _lines(target, options), strict=True)
    for line, texts in enumerate(sides, 1):
        pairs.add(line, *texts)
    return pairs


def _lines(path: Path, options: ReadOptions) -> list[str]:
    with open_bytes(path) as file:
        return list(map(clean_text, decoded_lines(file, str(path), options.encoding)))
