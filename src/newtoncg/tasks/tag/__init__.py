"""Find the entities in a text, or give each of its words a tag."""

import logging
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from types import MappingProxyType
from typing import TYPE_CHECKING, Any

from newtoncg.data.corpora.inputs import Input, Inputs
from newtoncg.data.options import ReadOptions
from newtoncg.data.tagged.reading import has_token_rows, is_tagged, read_tagged
from newtoncg.data.tagged.sentences import Sentence, Tagged, check_length
from newtoncg.tasks.families import AUTO, HEADS, PRETRAINED, network
from newtoncg.tasks.metrics import unseen_labels
from newtoncg.tasks.options import MISTAKES
from newtoncg.tasks.report import Report
from newtoncg.tasks.spec import Data, Exportable, ModelSpec, Reply, Responder, TaskSpec
from newtoncg.tasks.tag.reports import evaluation_report, inspection_report

if TYPE_CHECKING:
    from newtoncg.tasks.tag.tagger import Tagger

logger = logging.getLogger(__name__)


class Tag(TaskSpec[Tagged, "Tagger"]):
    model_noun = "tagger"
    data_noun = "tagged sentences"
    trainer = f"{__name__}.train:TagRun"
    model_type = f"{__name__}.tagger:Tagger"
    validated = (
        "{rows:,} sentences: entity F1 {f1:.3f} (looking up the training entities gives "
        "{baseline_f1:.3f}), precision {precision:.3f}, recall {recall:.3f}"
    )
    models = MappingProxyType(
        {
            "crf": ModelSpec(convex=True),
            "mlp": network("activation"),
            "attention": network("activation", heads=HEADS),
            **dict.fromkeys(("rnn", "lstm", "gru"), network()),
            "transformer": network("activation", "positions", "layers", heads=HEADS),
            "pretrained": PRETRAINED,
            "auto": AUTO,
        }
    )
    score = "f1"
    takes_several = raw_texts = True
    evaluate_options = (MISTAKES,)

    @property
    def kinds(self) -> Collection[str]:
        from newtoncg.tasks.tag.scorers import KINDS

        return KINDS

    def claims(self, data: Data) -> bool:
        if found := not data.target and is_tagged(Path(data.source), data.options):
            logger.info("%s holds tagged sentences, so the task is tag.", data.source)
        return found

    def read(self, data: Data, model: "Tagger | None" = None) -> Tagged:
        return read_tagged(Path(data.source), data.options, model.scheme if model else "")

    def inspect(self, rows: Tagged, name: str) -> Report:
        return inspection_report(rows, name)

    def export(self, model: "Tagger") -> Exportable | None:
        scorer: Any = model.scorer
        return scorer.export(model.states.names) if scorer.kind == "tuned" else None

    def as_onnx(self, model: "Tagger") -> "Tagger":
        from newtoncg.tasks.tag.tracing import as_onnx

        return replace(model, scorer=as_onnx(model.scorer))

    def probe(self, model: "Tagger", texts: Sequence[str]) -> Any:
        from scipy.special import softmax

        sentences = (Sentence(text, []).words()[1] for text in texts)
        return softmax(model.scorer.scores(list(filter(None, sentences))), axis=1)

    def evaluate(self, model: "Tagger", rows: Tagged, options: Mapping[str, Any]) -> Report:
        from newtoncg.tasks.tag.metrics import evaluate

        found = (span.label for sentence in rows.sentences for span in sentence.spans)
        unseen = unseen_labels(rows.source, found, model.labels, "They count as missed.")
        result = evaluate(model, rows.sentences, options["mistakes"])
        return evaluation_report(result | {"unseen_labels": sorted(unseen)})

    def read_inputs(self, model: "Tagger", file: Path, options: ReadOptions) -> Inputs:
        """A file in CoNLL's columns gives its sentences, and not its lines."""
        if file.is_file() and not options.format and has_token_rows(file, options):
            sentences = self.read(Data(str(file), options), model).sentences
            items = (Input(each.line, each.text, [each.text]) for each in sentences)
            return Inputs(["text"], items, {"format": "lines"})
        inputs = super().read_inputs(model, file, options)
        name = "standard input" if str(file) == "-" else file

        def checked(item: Input) -> Input:
            check_length(f"{name}, line {item.line}", len(item.text))
            return item

        return replace(inputs, items=map(checked, inputs.items))

    def responder(self, model: "Tagger", options: Mapping[str, Any]) -> Responder:
        def reply(found: list[dict[str, Any]]) -> Reply:
            fields = ["{text} ({label} {start}-{end})".format(**entity) for entity in found]
            return Reply({"entities": found}, [found], fields)

        return Responder(["entities"], lambda texts: list(map(reply, model.predict(texts))))


SPEC = Tag()
