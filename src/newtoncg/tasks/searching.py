"""Writing an index of a file's texts, and finding those that fit a query."""

import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from newtoncg.data.corpora.inputs import Inputs
from newtoncg.data.corpora.matches import records_of
from newtoncg.data.vectors.coverage import warn_if_foreign
from newtoncg.errors import InputError
from newtoncg.inference.device import pick_device
from newtoncg.inference.ranking import cosines, segment, word_scores
from newtoncg.inference.sentences import SentenceEncoder
from newtoncg.inference.stream import full_batches
from newtoncg.storage.index_file import append, read_index, writing
from newtoncg.storage.model_folder import holds_model
from newtoncg.tasks.saved import load
from newtoncg.training.progress import activity

MAX_TEXTS = 1_000_000
_SEGMENT = 1_000_000  # bytes of records, each of which has over 16, so a posting can number them
_SAME = 1e-4  # Devices and releases of PyTorch move a vector by less, and tuning by more.


def open_encoder(source: str, device: str, texts: list[str], most: int = 512) -> SentenceEncoder:
    """Open what `--embeddings` names, a Hugging Face model or a saved one, to read these texts."""
    if holds_model(Path(source).expanduser()):
        if not hasattr(model := load(source, device=device), "sentences"):
            raise InputError(f"The model in {source} gives no vectors. Train one by --task embed.")
        return model.sentences
    fetched = SentenceEncoder.fetch(source, most, pick_device(device))
    warn_if_foreign(fetched.encoder.tokenizer, texts, source)
    return fetched


def write_index(inputs: Inputs, out: Path, source: str, device: str, overwrite: bool) -> int:
    """Return the number of texts. All are read, and so checked, before any is encoded."""
    place, rows, characters, done = Path(source).expanduser(), 0, 0, 0
    about: dict[str, Any] = {"encoder": str(place.resolve()) if place.is_dir() else source}
    with writing(out, about, overwrite) as files:
        for rows, record in enumerate(records_of(inputs), 1):
            if rows > MAX_TEXTS:
                raise InputError(f"An index holds at most {MAX_TEXTS:,} texts. Divide the file.")
            append(files, offsets=files["records"].tell())
            files["records"].write(json.dumps(record, default=str).encode() + b"\n")
            characters += len(record["text"])
        if not rows:
            raise InputError("There is no text to index. Check the file, and any --text-column.")
        append(files, offsets=files["records"].tell())
        files["records"].seek(0)
        with activity("", rows) as show:
            while texts := [json.loads(r)["text"] for r in files["records"].readlines(_SEGMENT)]:
                if not done:
                    encoder, probes = open_encoder(source, device, texts), ["Who?", texts[0][:200]]
                    about |= {"probes": probes, "vectors": _signature(encoder, probes).tolist()}
                keys, weights = segment(texts, characters / rows)
                append(files, postings=keys, weights=weights, segments=[len(keys), len(texts)])
                for batch in full_batches(texts, 512):
                    vectors, windows = encoder.encode(batch, "document", whole=True)
                    append(files, vectors=vectors, windows=windows)
                    show(f"Indexed {(done := done + len(batch)):,} of {rows:,} texts", done)
    return rows


def _signature(encoder: SentenceEncoder, probes: Sequence[str]) -> np.ndarray:
    """An encoder is known by what it answers, whatever its name and the layout of its files."""
    return np.concatenate([encoder.encode(probes, r, whole=True)[0] for r in ("query", "document")])


class Index:
    """An index with the encoder that made it, which `source` names if it has moved."""

    def __init__(self, folder: Path, source: str | None, device: str) -> None:
        about, self._arrays = read_index(folder)
        source, own = source or about["encoder"], np.array(about["vectors"])
        try:
            self._encoder = open_encoder(source, device, [])
            other = _signature(self._encoder, about["probes"])
            if own.shape != other.shape or not abs(own - other).max() < _SAME:
                raise InputError(f"{source} is another encoder than that which made {folder}.")
        except InputError as error:
            error.add_note(f"The index needs {about['encoder']}. Name its place by --embeddings.")
            raise
        self._vectors = self._arrays["vectors"].reshape(-1, own.shape[1])

    def search(self, queries: Sequence[str], top_k: int, words: float) -> Iterator[list[Any]]:
        """Yield each query's hits, best first. `words` is BM25's share of a score."""
        arrays, (vectors, _) = self._arrays, self._encoder.encode(queries, "query", whole=False)
        for n, scores in enumerate(cosines(vectors, self._vectors, arrays["windows"])):
            usual = scores.mean()  # Encoders differ in it, so BM25 is scaled to run from it to 1.
            scores += words * (usual + (1 - usual) * word_scores(queries[n], arrays) - scores)
            found = np.flatnonzero(scores >= np.partition(scores, k := -min(top_k, len(scores)))[k])
            found = found[np.argsort(-scores[found], kind="stable")[: top_k if queries[n] else 0]]
            stored = {i: arrays["records"][slice(*arrays["offsets"][i : i + 2])] for i in found}
            yield [json.loads(stored[i].tobytes()) | {"score": float(scores[i])} for i in found]
