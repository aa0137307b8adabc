"""A trained sentence encoder, as `newtoncg.load` returns it."""

import json
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np
from safetensors.torch import save

from newtoncg.data.corpora.matches import Matches
from newtoncg.data.corpora.split import plain
from newtoncg.data.options import NO_NAMES, ColumnNames
from newtoncg.data.text.cleaning import clean_text
from newtoncg.inference.exporting import Export
from newtoncg.inference.ranking import cosines
from newtoncg.inference.scorers.encoder import Encoder
from newtoncg.inference.scorers.tuned import Headed, Tuned, role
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

    def write(self, folder: Path) -> None:
        """Export it for sentence-transformers, under the names that all its releases know."""
        encoder, usage = self.sentences.encoder, self.sentences.encoder.usage
        modes = [mode.replace("_len", "_len_tokens") for mode in usage.pooling]
        pooling: dict[str, Any] = {"pooling_mode": modes if modes[1:] else modes[0]}
        pooling["word_embedding_dimension"] = encoder.network.config.hidden_size
        configs = {"1_Pooling": pooling | {"include_prompt": usage.include_prompt}}
        for n, (activation, weight, bias) in enumerate(encoder.dense, 2):
            sizes = {"in_features": weight.shape[1], "out_features": len(weight)}
            configs[f"{n}_Dense"] = sizes | {"activation_function": f"torch.nn.{activation}"}
            (folder / f"{n}_Dense").mkdir()
            weights = save({"linear.weight": weight, "linear.bias": bias})
            (folder / f"{n}_Dense" / "model.safetensors").write_bytes(weights)
        configs[f"{len(configs) + 1}_Normalize"], modules = {}, []
        for n, path in enumerate(["", *configs]):
            (folder / path).mkdir(exist_ok=True)
            kind = f"sentence_transformers.models.{path.partition('_')[2] or 'Transformer'}"
            modules.append({"idx": n, "name": str(n), "path": path, "type": kind})
        (folder / "modules.json").write_text(json.dumps(modules, indent=2), "utf-8")
        roles = role("pad_token", encoder.tokenizer, 0) | encoder.roles
        tuned = Tuned(Headed(encoder.network), encoder.tokenizer, roles)
        files = {f"{path}/config.json": config for path, config in configs.items()}
        reading = {"max_seq_length": tuned.max_length, "do_lower_case": usage.lower_case}
        files["sentence_bert_config.json"] = reading
        stated = {"prompts": self.sentences.prompts, "truncate_dim": self.sentences.width}
        default = "default" if self.sentences.prompts["default"] else None
        files["config_sentence_transformers.json"] = stated | {"default_prompt_name": default}
        Export(tuned, files=files).write(folder)

    def usage(self, folder: str) -> list[str]:
        return [f"sentence_transformers.SentenceTransformer({folder!r}).encode(texts)"]
