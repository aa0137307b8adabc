"""Scoring texts for a query: by their windows' vectors, and by BM25."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from newtoncg.data.ngrams.cutting import ROW_MASK, cut, normalize

_K1, _B = 1.2, 0.75  # Lucene's


def cosines(queries: np.ndarray, vectors: np.ndarray, windows: np.ndarray) -> Iterator[np.ndarray]:
    """Yield each query's cosine with the best of each text's `windows`, given their counts."""
    starts = None if len(vectors) == len(windows) else windows.cumsum(dtype=int) - windows
    for some in np.array_split(queries, 1 + len(queries) * len(vectors) // 2**24):
        for scores in some @ vectors.T:
            yield scores if starts is None else np.maximum.reduceat(scores, starts)


def segment(texts: Sequence[str], mean_length: float) -> tuple[np.ndarray, np.ndarray]:
    """Return sorted postings, each a word's 48-bit key and its text's number, and their weights."""
    folded = [normalize(text) or " " for text in texts]
    joined, (words,) = "".join(folded), cut(folded, "word", 1)
    spelled = np.array([joined[start].isalnum() for start in words.starts.tolist()], bool)
    postings, counts = np.unique((words.keys | words.rows)[spelled], return_counts=True)
    lengths = np.array(list(map(len, texts)))[postings & ROW_MASK] / mean_length
    return postings, counts / (counts + _K1 * (1 - _B + _B * lengths))


def word_scores(query: str, arrays: Mapping[str, np.ndarray]) -> np.ndarray:
    """Return each text's BM25, as a share of the most that the query's words could give."""
    keys, postings, weights = segment([query], 1)[0], arrays["postings"], arrays["weights"]
    spans, start, count = {}, 0, 0
    for size, texts in arrays["segments"].reshape(-1, 2).tolist():
        find = postings[start : start + size].searchsorted
        spans[count] = start + np.stack([find(keys), find(keys | ROW_MASK, "right")], axis=1)
        start, count = start + size, count + texts
    rarities = np.log((count + 1) / (np.diff(sum(spans.values()))[:, 0] + 0.5))
    scores, shares = np.zeros(count, np.float32), (rarities / rarities.sum()).tolist()
    for first, own in spans.items():
        for share, (low, high) in zip(shares, own.tolist(), strict=True):
            rows = postings[low:high].astype(np.uint16)
            np.add.at(scores[first:], rows, share * weights[low:high])
    return scores
