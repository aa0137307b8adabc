"""Learn to continue running text, with a small GPT or a pretrained causal model."""

from collections import Counter
from collections.abc import Mapping, Sequence
from types import MappingProxyType
from typing import TYPE_CHECKING, Any

from newtoncg.data.corpora.documents import read_documents
from newtoncg.data.text.documents import Documents
from newtoncg.errors import naming
from newtoncg.tasks.families import ENCODER_SETTINGS, HEADS, NETWORK_SETTINGS, TUNING_SETTINGS
from newtoncg.tasks.language_model.options import MAX_TOKENS, SEED, TEMPERATURE
from newtoncg.tasks.report import Report
from newtoncg.tasks.spec import Data, Exportable, ModelSpec, Reply, Responder, TaskSpec

if TYPE_CHECKING:
    from newtoncg.tasks.language_model.writer import Writer

_GPT = ModelSpec(convex=False, uses=NETWORK_SETTINGS | {"layers", "vocabulary"}, heads=HEADS)
_PRETRAINED = ModelSpec(convex=False, uses=ENCODER_SETTINGS | TUNING_SETTINGS)


class LanguageModel(TaskSpec[Documents, "Writer"]):
    model_noun = "language model"
    takes_several = raw_texts = True
    data_noun = "plain text"
    trainer = f"{__name__}.train:LanguageModelRun"
    model_type = f"{__name__}.writer:Writer"
    validated = "{bytes:,} bytes: {bits_per_byte:.3f} bits a byte, loss {loss:.4f}"
    kinds = ("gpt", "causal")
    models = MappingProxyType({"gpt": _GPT, "pretrained": _PRETRAINED})
    defaults = MappingProxyType(
        {"validation": 0.03, "max_length": 128, "width": 128, "layers": 3, "batch_size": 16}
    )
    predict_options = (TEMPERATURE, MAX_TOKENS, SEED)

    def read(self, data: Data, model: "Writer | None" = None) -> Documents:
        from newtoncg.data.text.token_file import temporary_place

        with naming(temporary_place()):
            return read_documents(data.source, data.options)

    def inspect(self, rows: Documents, name: str) -> Report:
        from newtoncg.tasks.language_model.reports import inspection_report

        return inspection_report(rows)

    def export(self, model: "Writer") -> Exportable | None:
        network = model.network if model.kind == "causal" else None
        return network and network.export(model.tokenizer, model.end, model.window)

    def evaluate(self, model: "Writer", rows: Documents, options: Mapping[str, Any]) -> Report:
        from newtoncg.tasks.language_model.reports import evaluation_report

        return evaluation_report(model.score(rows), rows)

    def responder(self, model: "Writer", options: Mapping[str, Any]) -> Responder:
        seen: Counter[bytes] = Counter()

        def answer(prompts: Sequence[str]) -> list[Reply]:
            texts = model.continuations(prompts, seen, **options)
            return [Reply({"continuation": text}, [text], [text]) for text in texts]

        return Responder(["continuation"], answer)


SPEC = LanguageModel()
