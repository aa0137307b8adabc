"""Find the entities in a text, or give each of its words a tag."""

import logging
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from types import MappingProxyType
from typing import TYPE_CHECKING, Any

from newtoncg.data.corpora.inputs import Inputs
from newtoncg.data.options import ReadOptions
from newtoncg.tasks.families import ENCODER_SETTINGS, HEADS, NETWORK_SETTINGS, TUNING_SETTINGS
from newtoncg.tasks.options import MISTAKES
from newtoncg.tasks.report import Report
from newtoncg.tasks.settings import TrainSettings
from newtoncg.tasks.spec import Data, Fit, ModelSpec, Responder, Stored, TaskSpec

if TYPE_CHECKING:
    from newtoncg.data.tagged.sentences import Tagged
    from newtoncg.inference.exporting import Export
    from newtoncg.tasks.families.minibatch import Tasks
    from newtoncg.tasks.tag.tagger import Tagger

logger = logging.getLogger(__name__)

# By name, so that opening one kind does not import the libraries of the others.
SCORERS = {
    "crf": "newtoncg.tasks.tag.linear.scorer:CrfScorer",
    "pretrained": "newtoncg.tasks.tag.linear.encodings:EncodedScorer",
    "neural": "newtoncg.tasks.tag.neural.scorer:NetworkScorer",
    "tuned": "newtoncg.tasks.tag.neural.tuned:TunedWordScorer",
}


def _neural(*more: str, heads: int = 1) -> ModelSpec:
    uses = NETWORK_SETTINGS | {"embeddings", "embeddings_encoding", "train_embeddings", *more}
    return ModelSpec(convex=False, uses=uses, heads=heads)


class Tag(TaskSpec["Tagged", "Tagger"]):
    model_noun = "tagger"
    data_noun = "tagged sentences"
    models = MappingProxyType(
        {
            "crf": ModelSpec(convex=True),
            "mlp": _neural("activation"),
            "attention": _neural("activation", heads=HEADS),
            "rnn": _neural(),
            "lstm": _neural(),
            "gru": _neural(),
            "transformer": _neural("activation", "positions", "layers", heads=HEADS),
            "pretrained": ModelSpec(
                convex=True, uses=ENCODER_SETTINGS, tuning_uses=TUNING_SETTINGS
            ),
        }
    )
    kinds = SCORERS
    takes_several = True
    evaluate_options = (MISTAKES,)

    def claims(self, data: Data) -> bool:
        from newtoncg.data.tagged.reading import is_tagged

        if found := not data.target and is_tagged(Path(data.source), data.options):
            logger.info("%s holds tagged sentences, so the task is tag.", data.source)
        return found

    def read(self, data: Data, model: "Tagger | None" = None) -> "Tagged":
        from newtoncg.data.tagged.reading import read_tagged

        return read_tagged(Path(data.source), data.options, model.scheme if model else "")

    def inspect(self, rows: "Tagged", name: str) -> Report:
        from newtoncg.tasks.tag.reports import inspection_report

        return inspection_report(rows, name)

    def prepare(self, data: Data, settings: TrainSettings) -> Fit:
        from newtoncg.tasks.tag.corpus import read_corpus
        from newtoncg.tasks.tag.train import train_tagger

        return partial(train_tagger, read_corpus(data, settings))

    def headline(self, validation: dict[str, Any]) -> str:
        return (
            "{rows:,} sentences: entity F1 {f1:.3f} (looking up the training entities gives "
            "{baseline_f1:.3f}), precision {precision:.3f}, recall {recall:.3f}"
        ).format(**validation)

    def networks(self, data: Data, settings: TrainSettings) -> "Tasks":
        from newtoncg.tasks.families.minibatch import Tasks
        from newtoncg.tasks.tag.corpus import read_corpus
        from newtoncg.tasks.tag.neural.learner import TagTask

        corpus = read_corpus(data, settings)
        sizes = len(corpus.train), len(corpus.validation)
        return Tasks(corpus.settings, corpus.identity, *sizes, partial(TagTask, corpus))

    def restore(self, stored: Stored, device: str) -> "Tagger":
        from newtoncg.tasks.tag.tagger import Tagger

        return Tagger.from_stored(stored, SCORERS[stored.manifest["kind"]], device)

    def export(self, model: "Tagger") -> "Export | None":
        """The pipeline knows only B- and I-, so two states share each of those names."""
        scorer: Any = model.scorer
        if scorer.kind != "tuned":
            return None
        from newtoncg.inference.exporting import Export

        states = model.states.names
        labels = [{"S": "B", "E": "I"}.get(name[0], name[0]) + name[1:] for name in states]
        arguments = "aggregation_strategy='first'"
        return Export(scorer, "token-classification", arguments, labels, {"states": states})

    def evaluate(self, model: "Tagger", rows: "Tagged", options: Mapping[str, Any]) -> Report:
        from newtoncg.tasks.tag.metrics import evaluate
        from newtoncg.tasks.tag.reports import evaluation_report

        return evaluation_report(evaluate(model, rows.sentences, options["mistakes"]))

    def read_inputs(self, model: "Tagger", file: Path, options: ReadOptions) -> Inputs:
        from newtoncg.tasks.tag.answers import read_texts

        return read_texts(file, options, model.scheme)

    def responder(self, model: "Tagger", options: Mapping[str, Any]) -> Responder:
        from newtoncg.tasks.tag.answers import replies

        return Responder(["entities"], partial(replies, model))


SPEC = Tag()
