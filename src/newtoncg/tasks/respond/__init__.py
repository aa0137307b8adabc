"""Answer a prompt or a conversation, with a pretrained model that is fine-tuned on answers."""

import logging
from collections.abc import Mapping, Sequence
from pathlib import Path
from types import MappingProxyType
from typing import TYPE_CHECKING, Any

from newtoncg.data.corpora.conversations import SYSTEM, Conversations
from newtoncg.data.corpora.inputs import Inputs
from newtoncg.data.corpora.read_conversations import (
    holds_conversations,
    read_conversations,
    read_prompts,
)
from newtoncg.data.options import ReadOptions
from newtoncg.tasks.inspection import pairs_report
from newtoncg.tasks.report import Block, Report
from newtoncg.tasks.respond import reports
from newtoncg.tasks.respond.options import ANSWERING, KIND, UNTUNED, pretrained
from newtoncg.tasks.spec import Data, Exportable, Reply, Responder, TaskSpec

if TYPE_CHECKING:
    from newtoncg.tasks.respond.assistant import Assistant

logger = logging.getLogger(__name__)


class Respond(TaskSpec[Conversations, "Assistant"]):
    model_noun = "chat model"
    data_noun = "conversations, or prompts and their answers"
    trainer = f"{__name__}.train:RespondRun"
    model_type = f"{__name__}.assistant:Assistant"
    validated = "{rows:,} rows: loss {loss:.4f} on the answers"
    kinds = (KIND,)
    models = MappingProxyType({"pretrained": pretrained("HuggingFaceTB/SmolLM2-135M-Instruct")})
    evaluate_options = (UNTUNED,)
    predict_options = ANSWERING

    def claims(self, data: Data) -> bool:
        if found := holds_conversations(data.first_records, data.options):
            logger.info("%s holds prompts and answers, so the task is respond.", data.source)
        return found

    def read(self, data: Data, model: "Assistant | None" = None) -> Conversations:
        return read_conversations(data.source, data.options)

    def inspect(self, rows: Conversations, name: str) -> Report:
        counts = {"answers": sum(turn.learnt for chat in rows.chats for turn in chat)}
        counts["system_prompts"] = sum(chat[0].role == SYSTEM for chat in rows.chats)
        lines = "Answers to learn: {answers:,}", "With a system prompt: {system_prompts:,}"
        return pairs_report(name, rows, ("prompt", "answer"), "conversations", *lines, **counts)

    def closing(self, report: dict[str, Any]) -> Sequence[Block]:
        return reports.example_lines(report.get("examples", ()))

    def evaluate(
        self, model: "Assistant", rows: Conversations, options: Mapping[str, Any]
    ) -> Report:
        from newtoncg.tasks.respond.scores import score

        before = {"untuned": score(model.untuned(), rows)} if options["untuned"] else {}
        return reports.evaluation_report(score(model, rows) | before, rows)

    def read_inputs(self, model: "Assistant", file: Path, options: ReadOptions) -> Inputs:
        return read_prompts(file, options)

    def responder(self, model: "Assistant", options: Mapping[str, Any]) -> Responder:
        def answer(prompts: Sequence[Any]) -> list[Reply]:
            texts = model.predict(prompts, **options)
            return [Reply({"response": text}, [text], [text]) for text in texts]

        return Responder(["response"], answer)

    def export(self, model: "Assistant") -> Exportable:
        return model.export()


SPEC = Respond()
