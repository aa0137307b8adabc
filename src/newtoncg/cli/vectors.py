"""`newtoncg vectors`."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Annotated, Any

from cyclopts import App, Parameter, validators

from newtoncg.cli.flags import JsonFlag
from newtoncg.cli.output import print_json, print_table

vectors = App(name="vectors", help="Look into word vectors: a file of them, or a saved model's.")

SourcePath = Annotated[
    Path, Parameter(help="A GloVe, fastText or word2vec file, or a saved neural model.")
]
TopK = Annotated[int, Parameter(validator=validators.Number(gte=1), help="How many words to list.")]
Encoding = Annotated[str, Parameter(help="The file's text encoding, such as cp1252.")]


@vectors.command
def nearest(
    source: SourcePath,
    word: Annotated[str, Parameter(help="The word to start from.")],
    /,
    *more: Annotated[str, Parameter(help="Other words, each with a list of its own.")],
    top_k: TopK = 10,
    encoding: Encoding = "utf-8",
    json: JsonFlag = False,
) -> None:
    """List the words nearest to a word, by cosine similarity.

    A word that is missing as typed is looked for in another case. Put `--` before words that start
    with a hyphen.
    """
    from newtoncg.data.vectors import search

    words = [word, *more]
    lists = search.nearest(_open(source, encoding), words, top_k)
    _show(dict(zip(words, lists, strict=True)), json)


@vectors.command
def analogy(
    source: SourcePath,
    a: Annotated[str, Parameter(help="For example, man.")],
    b: Annotated[str, Parameter(help="For example, king.")],
    c: Annotated[str, Parameter(help="For example, woman.")],
    /,
    *,
    top_k: TopK = 10,
    encoding: Encoding = "utf-8",
    json: JsonFlag = False,
) -> None:
    """A is to B as C is to what? List the words nearest to B - A + C.

    The three vectors are first scaled to length 1, and their own words are left out of the list.
    """
    from newtoncg.data.vectors import search

    answers = search.analogy(_open(source, encoding), a, b, c, top_k)
    _show({f"{b} - {a} + {c}": answers}, json)


def _open(source: Path, encoding: str) -> Callable[[], Any]:
    if source.is_dir():
        from newtoncg.tasks.words import saved_words

        return saved_words(source)

    from newtoncg.data.vectors.formats import read_vectors

    return partial(read_vectors, source, encoding)


def _show(results: dict[str, list[tuple[str, float]]], json: bool) -> None:
    if json:
        objects = ([{"word": w, "similarity": s} for w, s in found] for found in results.values())
        print_json(dict(zip(results, objects, strict=True)))
        return
    for query, found in results.items():
        rows = [(word, f"{similarity:.3f}") for word, similarity in found]
        print_table([f"Nearest to {query}", "Similarity"], rows)
