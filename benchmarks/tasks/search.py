"""Finding the paragraph of each of XQuAD's English questions: our default, BM25, and plain vectors.

Seconds count indexing and all the questions, from the start of Python.
"""

import gzip
import json
import re
import tempfile
import time
from pathlib import Path

import numpy as np

from benchmarks.tasks import data_folder
from benchmarks.tasks.command import newtoncg, once, python
from benchmarks.tasks.embed import ENCODER

FILE = data_folder() / "xquad" / "xquad.en.json.gz"


def questions() -> tuple[list[str], list[str], np.ndarray]:
    """Return the questions, the paragraphs, and the number of each question's paragraph."""
    articles = json.loads(gzip.decompress(FILE.read_bytes()))["data"]
    paragraphs = [paragraph for article in articles for paragraph in article["paragraphs"]]
    asked = [(each["question"], n) for n, p in enumerate(paragraphs) for each in p["qas"]]
    texts = [paragraph["context"] for paragraph in paragraphs]
    return [question for question, _ in asked], texts, np.array([n for _, n in asked])


def run() -> list[dict]:
    systems = {"newtoncg": _ours, "BM25": _bm25, "sentence-transformers": _vectors}
    return [
        {"data": "xquad, English", "system": name, **once(f"search-{name}", measure)}
        for name, measure in systems.items()
    ]


def _figures(found: np.ndarray, seconds: float) -> dict:
    """`found` has each question's best paragraphs, in order."""
    right = found == questions()[2][:, None]
    recalls = {f"recall at {k}": float(right[:, :k].any(1).mean()) for k in (1, 10)}
    return recalls | {"seconds": seconds}


def _ours() -> dict:
    numbers = {"".join(re.findall("[a-z]", text)): n for n, text in enumerate(questions()[1])}
    with tempfile.TemporaryDirectory() as folder:
        indexed = newtoncg("index", FILE, "--out", Path(folder, "index"))
        answered = newtoncg("search", Path(folder, "index"), FILE, "--top-k", 10)
    lines = (json.loads(line)["hits"] for line in answered.out.splitlines())
    found = [[numbers["".join(re.findall("[a-z]", h["text"]))] for h in hits] for hits in lines]
    return _figures(np.array(found), indexed.cpu_seconds + answered.cpu_seconds)


def _bm25() -> dict:
    """Lucene's formula and constants, on Porter stems without English stop words."""
    from nltk.stem import PorterStemmer
    from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS, CountVectorizer

    def stems(text: str) -> list[str]:
        words = re.findall(r"\w+", text.lower())
        return [stemmer.stem(word) for word in words if word not in ENGLISH_STOP_WORDS]

    started, stemmer, (asked, texts, _) = time.process_time(), PorterStemmer(), questions()
    counter = CountVectorizer(analyzer=stems)
    counts = counter.fit_transform(texts).toarray()
    holders, lengths = (counts > 0).sum(0), counts.sum(1, keepdims=True)
    rarities = np.log(1 + (len(texts) - holders + 0.5) / (holders + 0.5))
    weights = rarities * counts / (counts + 1.2 * (0.25 + 0.75 * lengths / lengths.mean()))
    scores = counter.transform(asked) @ weights.T
    return _figures((-scores).argsort(1), time.process_time() - started)


def _vectors() -> dict:
    run = python("-m", __name__)
    return _figures(np.array(run.json), run.cpu_seconds)


if __name__ == "__main__":
    from sentence_transformers import SentenceTransformer

    model, (asked, texts, _) = SentenceTransformer(ENCODER, device="cpu"), questions()
    scores = model.similarity(model.encode_query(asked), model.encode_document(texts))
    print(scores.topk(10).indices.tolist())
