"""Tune an encoder so that each query's vector is nearest to that of its text."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from types import MappingProxyType
from typing import Any

from newtoncg.data.corpora.matches import Matches, are_matches, read_matches
from newtoncg.tasks.families import ENCODER_SETTINGS, TUNING_SETTINGS
from newtoncg.tasks.inspection import pairs_report
from newtoncg.tasks.report import Block, Report
from newtoncg.tasks.spec import Data, Exportable, ModelSpec, Reply, Responder, TaskSpec

_SETTINGS = (ENCODER_SETTINGS | TUNING_SETTINGS) - {"label_smoothing"}
_FIGURES = "recall at 1 {recall_at_1:.1%}, at 10 {recall_at_10:.1%}, MRR {mrr:.3f}"


class Embed(TaskSpec[Matches, Any]):
    model_noun = "sentence encoder"
    data_noun = "queries with their texts"
    trainer = f"{__name__}.train:EmbedRun"
    model_type = f"{__name__}.embedder:Embedder"
    validated = "{rows:,} rows, among {texts:,} texts: " + _FIGURES
    models = MappingProxyType({"pretrained": ModelSpec(convex=False, uses=_SETTINGS)})
    kinds = frozenset({"sentence-encoder"})
    defaults = MappingProxyType({"tune": "all"})
    examples_a_run = 5000
    uses = frozenset({"validation_target"})
    takes_pairs = takes_target = True

    def claims(self, data: Data) -> bool:
        return are_matches(data.first_records, data.options)

    def read(self, data: Data, model: Any = None) -> Matches:
        return read_matches(data.source, data.options, data.target)

    def inspect(self, rows: Matches, name: str) -> Report:
        right: list[Any] = [texts[0] for texts in rows.labels]
        return pairs_report(name, replace(rows, labels=right), ("query", "text"), "pairs")

    def closing(self, report: dict[str, Any]) -> Sequence[Block]:
        return [f"{s.title()} tuning: {_FIGURES.format(**report[s])}" for s in ("before", "after")]

    def evaluate(self, model: Any, rows: Matches, options: Mapping[str, Any]) -> Report:
        return Report(figures := model.figures(rows), [self.headline(figures)])

    def responder(self, model: Any, options: Mapping[str, Any]) -> Responder:
        def answer(texts: Sequence[str]) -> list[Reply]:
            vectors = model.predict(texts).astype(float).round(8).tolist()
            return [Reply({"vector": v}, v, list(map(str, v))) for v in vectors]

        return Responder([f"vector_{n + 1}" for n in range(model.predict([]).shape[1])], answer)

    def export(self, model: Any) -> Exportable:
        return model


SPEC = Embed()
