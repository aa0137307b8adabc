"""A trained sentence encoder, as `newtoncg.load` returns it."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np

from newtoncg.data.corpora.matches import Matches
from newtoncg.data.corpora.split import plain
from newtoncg.data.options import NO_NAMES, ColumnNames
from newtoncg.data.text.cleaning import clean_text
from newtoncg.inference.ranking import cosines
from newtoncg.inference.scorers.encoder import Encoder
from newtoncg.inference.sentences import SentenceEncoder
from newtoncg.inference.texts import as_strings
from newtoncg.inference.windows import max_length
from newtoncg.storage.model_folder import Parts
from newtoncg.tasks.spec import Stored

SCALE = 20.0  # Turns cosines into logits, as in sentence-transformers.


@dataclass(frozen=True)
class Embedder:
    task: ClassVar[str] = "embed"

    sentences: SentenceEncoder
    columns: ColumnNames = NO_NAMES

    def predict(self, texts: Iterable[str], role: str = "default") -> Any:
        """Return an array of unit vectors. The `role` query or document takes that one's prompt."""
        texts = [*map(clean_text, as_strings(texts))]
        return self.sentences.encode(texts or [""], role, whole=False)[0][: len(texts)]

    def figures(self, rows: Matches) -> dict[str, float]:
        """Rank all different texts for each query, which may find any of its own. A tie is lost."""
        texts = {plain(text): text for label in rows.labels for text in label}
        places, right = {key: n for n, key in enumerate(texts)}, defaultdict(set)
        for query, (text, *_) in zip(rows.texts, rows.labels, strict=True):
            right[plain(query)].add(places[plain(text)])
        documents = self.sentences.encode([*texts.values()], "document", whole=True)
        found, results = cosines(self.predict(rows.texts, "query"), *documents), []
        for query, scores in zip(map(plain, rows.texts), found, strict=True):
            own, odds = [*right[query]], np.exp(SCALE * scores.astype(float))
            rank = 1 + (~(np.delete(scores, own) < scores[own].max())).sum()
            results.append((rank == 1, rank <= 10, 1 / rank, np.log(odds.sum() / odds[own].sum())))
        names, means = ("recall_at_1", "recall_at_10", "mrr", "loss"), np.mean(results, 0).tolist()
        return {"rows": len(rows), "texts": len(texts), **dict(zip(names, means, strict=True))}

    @property
    def shape(self) -> dict[str, Any]:
        return {"model": "pretrained", "max_length": max_length(self.sentences.encoder.tokenizer)}

    def to_stored(self) -> tuple[dict[str, Any], Parts]:
        own = self.sentences
        entries = {"prompts": own.prompts, "width": own.width, "roles": own.encoder.roles}
        return {"kind": "sentence-encoder", **entries}, own.encoder.to_parts({})

    @classmethod
    def from_stored(cls, stored: Stored, device: str) -> Self:
        own = stored.manifest
        encoder = replace(Encoder.from_parts(stored.parts, device), roles=dict(own["roles"]))
        model = cls(SentenceEncoder(encoder, own["prompts"], own["width"]), stored.columns)
        model.figures(Matches(["a"], [("b",)]))  # Whatever is damaged fails here.
        return model
