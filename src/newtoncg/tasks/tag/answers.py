"""What `predict` reads and gives. Offsets count the characters of a text as it was given."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from newtoncg.data.corpora.inputs import Input, Inputs, read_inputs
from newtoncg.data.options import ReadOptions
from newtoncg.data.tagged.reading import has_token_rows, read_tagged
from newtoncg.data.tagged.sentences import check_length
from newtoncg.data.text.cleaning import clean_text
from newtoncg.tasks.spec import Reply
from newtoncg.tasks.tag.tagger import Tagger


def read_texts(file: Path, options: ReadOptions, scheme: str) -> Inputs:
    """Open raw texts. A file in CoNLL's columns gives its sentences, and not its lines."""
    if file.is_file() and not options.format and has_token_rows(file, options):
        sentences = read_tagged(file, options, scheme).sentences
        items = (Input(each.line, each.text, [each.text]) for each in sentences)
        return Inputs(["text"], items, {"format": "lines"})
    inputs = read_inputs(file, options)
    return replace(
        inputs, items=_uncleaned(inputs.items, "standard input" if str(file) == "-" else file)
    )


def _uncleaned(items: Iterator[Input], name: object) -> Iterator[Input]:
    """Cleaning would move the offsets. A text that joins several cells has no other form."""
    for item in items:
        check_length(f"{name}, line {item.line}", len(item.text))
        cells = (cell for cell in item.cells if isinstance(cell, str))
        text = next((cell for cell in cells if clean_text(cell) == item.text), item.text)
        yield item._replace(text=text)


def replies(model: Tagger, texts: Sequence[str]) -> list[Reply]:
    return [
        Reply({"entities": found}, [found], [_FIELD.format(**entity) for entity in found])
        for found in model.predict(texts)
    ]


_FIELD = "{text} ({label} {start}-{end})"
