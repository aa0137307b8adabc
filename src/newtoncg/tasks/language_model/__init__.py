"""Learn to continue running text, with a small GPT or a pretrained causal model."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from types import MappingProxyType
from typing import TYPE_CHECKING, Any

from newtoncg.data.corpora.inputs import Input, Inputs, read_inputs
from newtoncg.data.options import ReadOptions
from newtoncg.data.text.cleaning import clean_text
from newtoncg.data.text.documents import Documents, read_documents
from newtoncg.tasks.families import ENCODER_SETTINGS, HEADS, NETWORK_SETTINGS, TUNING_SETTINGS
from newtoncg.tasks.options import Option
from newtoncg.tasks.report import Report
from newtoncg.tasks.settings import TrainSettings
from newtoncg.tasks.spec import Data, Fit, ModelSpec, Reply, Responder, Stored, TaskSpec

if TYPE_CHECKING:
    from newtoncg.inference.exporting import Export
    from newtoncg.tasks.families.minibatch import Tasks
    from newtoncg.tasks.language_model.writer import Writer

GPT_KIND, PRETRAINED_KIND = "gpt", "causal"

TEMPERATURE = Option(
    "temperature", float, 0.8, "How freely a language model draws tokens; 0 is greedy.", 0, 100
)
MAX_TOKENS = Option(
    "max_tokens", int, 100, "The most tokens to add to each prompt, up to 100,000.", 1, 100_000
)
SEED = Option("seed", int, 0, "Fixes the tokens that are drawn.", 0, 2**32 - 1)

_GPT = ModelSpec(convex=False, uses=NETWORK_SETTINGS | {"layers", "vocabulary"}, heads=HEADS)
_PRETRAINED = ModelSpec(convex=False, uses=ENCODER_SETTINGS | TUNING_SETTINGS)


class LanguageModel(TaskSpec[Documents, "Writer"]):
    model_noun = "language model"
    takes_several = True
    data_noun = "plain text"
    models = MappingProxyType({"gpt": _GPT, "pretrained": _PRETRAINED})
    defaults = MappingProxyType(
        {"validation": 0.03, "max_length": 128, "width": 128, "layers": 3, "batch_size": 16}
    )
    predict_options = (TEMPERATURE, MAX_TOKENS, SEED)

    @property
    def kinds(self) -> Collection[str]:
        return {GPT_KIND, PRETRAINED_KIND}

    def read(self, data: Data, model: "Writer | None" = None) -> Documents:
        return read_documents(data.source, data.options)

    def inspect(self, rows: Documents, name: str) -> Report:
        from newtoncg.tasks.language_model.reports import inspection_report

        return inspection_report(rows)

    def prepare(self, data: Data, settings: TrainSettings) -> Fit:
        from newtoncg.tasks.language_model.corpus import read_corpus
        from newtoncg.tasks.language_model.train import train_writer

        return partial(train_writer, read_corpus(data, settings))

    def headline(self, validation: dict[str, Any]) -> str:
        return "{bytes:,} bytes: {bits_per_byte:.3f} bits a byte, loss {loss:.4f}".format(
            **validation
        )

    def networks(self, data: Data, settings: TrainSettings) -> "Tasks":
        from newtoncg.tasks.families.minibatch import Tasks
        from newtoncg.tasks.language_model.corpus import read_corpus
        from newtoncg.tasks.language_model.learner import NextTokenTask

        corpus = read_corpus(data, settings)
        sizes = corpus.rows, -(-corpus.validation.tokens // corpus.window)
        return Tasks(corpus.plan, corpus.identity, *sizes, partial(NextTokenTask, corpus))

    def restore(self, stored: Stored, device: str) -> "Writer":
        from newtoncg.tasks.language_model.writer import Writer

        return Writer.from_stored(stored, device)

    def export(self, model: "Writer") -> "Export | None":
        if model.kind != PRETRAINED_KIND:
            return None
        from newtoncg.inference.exporting import Export
        from newtoncg.inference.scorers.tuned import Headed, Tuned, role

        model.tokenizer.enable_truncation(model.window)
        roles = role("eos_token", model.tokenizer, model.end)
        tuned = Tuned(Headed(model.network.inner), model.tokenizer, roles)
        return Export(tuned, "text-generation", f"max_new_tokens={MAX_TOKENS.default}")

    def evaluate(self, model: "Writer", rows: Documents, options: Mapping[str, Any]) -> Report:
        from newtoncg.tasks.language_model.reports import evaluation_report

        return evaluation_report(model.score(rows), rows)

    def read_inputs(self, model: "Writer", file: Path, options: ReadOptions) -> Inputs:
        inputs = read_inputs(file, options)
        return replace(inputs, items=map(_as_given, inputs.items))

    def responder(self, model: "Writer", options: Mapping[str, Any]) -> Responder:
        seen: Counter[bytes] = Counter()

        def answer(prompts: Sequence[str]) -> list[Reply]:
            texts = model.continuations(prompts, seen, **options)
            return [Reply({"continuation": text}, [text], [text]) for text in texts]

        return Responder(["continuation"], answer)


def _as_given(item: Input) -> Input:
    """Undo the cleaning of a prompt, since what follows depends on the white space at its end."""
    cells = (cell for cell in item.cells if isinstance(cell, str))
    return item._replace(text=next((c for c in cells if clean_text(c) == item.text), item.text))


SPEC = LanguageModel()
