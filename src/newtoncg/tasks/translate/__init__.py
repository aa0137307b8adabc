"""Translate each sentence with an encoder-decoder."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from types import MappingProxyType
from typing import TYPE_CHECKING, Any

from newtoncg.data.corpora.inputs import Inputs, read_inputs
from newtoncg.data.corpora.pairs import Pairs
from newtoncg.data.corpora.read_pairs import read_pairs
from newtoncg.data.options import ReadOptions
from newtoncg.data.schema.roles import choose_source
from newtoncg.tasks.families import HEADS, NETWORK_SETTINGS
from newtoncg.tasks.inspection import count_long, pairs_report
from newtoncg.tasks.report import Report
from newtoncg.tasks.respond.options import KIND, pretrained
from newtoncg.tasks.spec import Data, Exportable, ModelSpec, Reply, Responder, Stored, TaskSpec
from newtoncg.tasks.translate.options import BEAM
from newtoncg.tasks.translate.reports import evaluation_report

if TYPE_CHECKING:
    from newtoncg.tasks.translate.translator import Translator

_SETTINGS = NETWORK_SETTINGS | {"vocabulary"}
_OWN = {"transformer": ModelSpec(convex=False, uses=_SETTINGS | {"layers"}, heads=HEADS)}
_OWN |= dict.fromkeys(("lstm", "gru"), ModelSpec(convex=False, uses=_SETTINGS | {"attention"}))


class Translate(TaskSpec[Pairs, "Translator"]):
    model_noun = "translator"
    data_noun = "sentence pairs"
    trainer = f"{__name__}.train:translate_run"
    validated = "{rows:,} rows: BLEU {bleu:.2f}, loss {loss:.4f}"
    models = MappingProxyType(_OWN | {"pretrained": pretrained("google/flan-t5-small")})
    kinds = ("encoder-decoder", KIND)
    defaults = MappingProxyType(
        {"validation": 0.03, "max_length": 128, "width": 128, "layers": 2, "label_smoothing": 0.1}
    )
    uses = frozenset({"validation_target"})
    examples_a_run = 112_000
    takes_target = True
    evaluate_options = predict_options = (BEAM,)

    def claims(self, data: Data) -> bool:
        return data.target is not None

    def read(self, data: Data, model: "Translator | None" = None) -> Pairs:
        return read_pairs(data.source, data.options, data.target)

    def inspect(self, rows: Pairs, name: str) -> Report:
        most = int(self.defaults["max_length"])
        long = count_long(zip(rows.sources, rows.targets, strict=True), most)
        line = f"Pairs with a side of over {most} words, which train skips by default: {long:,}"
        return pairs_report(name, rows, ("source", "target"), "pairs", line, long_texts=long)

    def restore(self, stored: Stored, device: str) -> Any:
        from newtoncg.tasks.translate.translator import Translator

        if stored.manifest["kind"] == KIND:
            from newtoncg.tasks.translate.pretrained import TunedTranslator  # It needs an extra.

            return TunedTranslator.from_stored(stored, device)
        return Translator.from_parts(stored.parts, device, stored.columns)

    def evaluate(self, model: "Translator", rows: Pairs, options: Mapping[str, Any]) -> Report:
        from newtoncg.tasks.translate.bleu import score

        return evaluation_report(score(model, rows.sources, rows.targets, options["beam"]), rows)

    def read_inputs(self, model: "Translator", file: Path, options: ReadOptions) -> Inputs:
        return read_inputs(file, options, choose=choose_source)

    def responder(self, model: "Translator", options: Mapping[str, Any]) -> Responder:
        def answer(texts: Sequence[str]) -> list[Reply]:
            translations = model.predict(texts, beam=options["beam"])
            return [Reply({"translation": text}, [text], [text]) for text in translations]

        return Responder(["translation"], answer)

    def export(self, model: Any) -> Exportable | None:
        return model.export() if model.kind == KIND else None


SPEC = Translate()
