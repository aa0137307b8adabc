"""A pretrained model that is fine-tuned to answer each sentence with its translation."""

from collections.abc import Iterable, Sequence
from typing import Any, ClassVar

from newtoncg.data.corpora.conversations import Conversations, exchange
from newtoncg.data.corpora.pairs import Pairs
from newtoncg.data.text.cleaning import clean_text
from newtoncg.data.text.pairing import join_pair
from newtoncg.inference.texts import as_strings
from newtoncg.tasks.respond.assistant import Assistant
from newtoncg.tasks.respond.train import RespondRun
from newtoncg.tasks.spec import Data
from newtoncg.tasks.translate.bleu import validation_scores
from newtoncg.tasks.translate.options import BEAM
from newtoncg.tasks.translate.reading import read_both


class TunedTranslator(Assistant):
    task: ClassVar[str] = "translate"

    def predict(self, texts: Iterable[str], *, beam: int = BEAM.default) -> list[str]:  # type: ignore[override]
        """Translate each text, by beam search or, with `beam=1`, greedily. Empty stays empty."""
        BEAM.check(beam)
        chats = [exchange(clean_text(text), "")[:1] for text in as_strings(texts)]
        return self.answer(chats, num_beams=beam)

    def pair_loss(self, sources: Sequence[str], targets: Sequence[str]) -> float:
        return self.loss(list(map(exchange, sources, targets)))


class TunedTranslateRun(RespondRun):
    model_type = TunedTranslator

    def read(self, data: Data) -> tuple[Conversations, Conversations]:
        rows, given = read_both(data, self.settings)
        return _as_chats(rows), _as_chats(given)

    def keys(self, rows: Conversations) -> list[str]:
        return list(map(join_pair, rows.sources, rows.targets))

    def learner(self, settings: Any) -> Any:
        """An export then searches as `predict` does."""
        task = super().learner(settings)
        task.model.inner.generation_config.num_beams = BEAM.default
        return task

    def validated(self, model: Any, figures: dict[str, Any]) -> dict[str, Any]:
        sources, targets = ([chat[side].content for chat in self.held] for side in (0, 1))
        return {"validation": validation_scores(model, sources, targets)}


def _as_chats(pairs: Pairs) -> Conversations:
    rows = Conversations(pairs.name, columns=pairs.columns, skipped=pairs.skipped)
    for line, source, target in zip(pairs.lines, pairs.sources, pairs.targets, strict=True):
        rows.take_chat(line, exchange(source, target))
    return rows
