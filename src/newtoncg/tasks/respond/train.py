"""Fine-tuning a pretrained model on the answers in conversations."""

import logging
from collections import Counter
from copy import deepcopy
from dataclasses import replace
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F

from newtoncg.data.corpora.conversations import USER, Chat, Conversations
from newtoncg.data.corpora.read_conversations import read_conversations
from newtoncg.errors import InputError
from newtoncg.tasks.families.minibatch import Learner
from newtoncg.tasks.families.run import Run, Trained
from newtoncg.tasks.report import shorten
from newtoncg.tasks.respond.assistant import Assistant
from newtoncg.tasks.respond.network import AnswerNetwork
from newtoncg.tasks.settings import TrainSettings
from newtoncg.tasks.spec import Data
from newtoncg.training.checkpoint import Checkpoints, fingerprint

logger = logging.getLogger(__name__)

_EXAMPLES_A_RUN, _MOST_EPOCHS = 2000, 5  # Minutes on a laptop, and then a file is known by heart.
_FEWEST_TOKENS = 64  # An answer may have twice the tokens of the longest learnt, or this many.
_MOST_UNKNOWN = 0.02  # the share of the answers' tokens that the model may be unable to write
# Adapters start from nothing, and travel as far as the root of their steps. So a run of fewer
# steps than this takes longer ones.
_LONG_RUN, _MOST_FACTOR = 1000, 3
_SHOWN = 3


class RespondRun(Run):
    """`held` are the chats to validate on."""

    model_type: type[Assistant] = Assistant

    def __init__(self, data: Data, settings: TrainSettings) -> None:
        super().__init__(settings)
        if not self.settings.tuned:
            raise InputError("A head alone cannot learn answers. Use --tune lora or --tune all.")
        rows, given = self.read(data)
        kept, held, _ = self.split(self.keys(rows), [None] * len(rows), self.keys(given))
        chats = [rows.chats[n] for n in kept]
        self.held = given.chats or [rows.chats[n] for n in held]
        if not self.start:
            logger.info("Starting from %s.", self.settings.embeddings)
        self._unused = not self.start
        model: Assistant = self.start or self._fetch()
        template = model.template.with_system_of(chats)
        self.model = model = replace(model, template=template, columns=rows.columns)
        self.training, cut, left_out = model.encode(chats)
        self.validation, more, _ = model.encode(self.held) if self.held else (self.training, 0, 0)
        self.details = {"skipped": len(rows.skipped) + left_out, "cut_texts": cut + more}
        if cut + more:
            limit = f"over {template.max_length} tokens (see --max-length)"
            logger.warning("%d rows of %s lose the start of their prompts.", cut + more, limit)
        self._check_spelling(rows.name)
        for name, side in ("training", chats), ("validation", self.held):
            self.identity[f"the {name} data"] = fingerprint(side)

    def read(self, data: Data) -> tuple[Conversations, Conversations]:
        """Return the rows of the training file, and those of any file to validate on."""
        rows, file = read_conversations(data.source, data.options), self.settings.validation_file
        options = replace(data.options, trained_on=rows.columns)
        return rows, read_conversations(file, options) if file else Conversations()

    def keys(self, rows: Conversations) -> list[str]:
        """Return what keeps rows on one side: the first question, unless most rows have it."""
        firsts = [next(turn.content for turn in chat if turn.role == USER) for chat in rows.chats]
        counts, wholes = Counter(firsts), (" ".join(t.content for t in c[:-1]) for c in rows.chats)
        pairs = zip(firsts, wholes, strict=True)
        return [whole if 2 * counts[first] > len(rows) > 1 else first for first, whole in pairs]

    def _fetch(self) -> Assistant:
        return self.model_type.fetch(self.settings.embeddings, self.settings.max_length)

    def _check_spelling(self, name: str) -> None:
        """T5's vocabulary, for one, lacks most scripts and some marks, such as braces."""
        template = self.model.template
        tokens = np.concatenate([each.ids[each.learnt] for each in self.training])
        unknown = np.mean((tokens == template.id_of("unk_token")) & (tokens != template.end))
        problem = f"{name}: {self.model.base} cannot write {unknown:.1%} of the answers' tokens"
        remedy = "Name a model that knows these characters with --embeddings"
        if unknown > _MOST_UNKNOWN:
            raise InputError(f"{problem}. {remedy}.")
        if unknown:
            logger.warning("%s, and will leave them out. %s.", problem, remedy)

    @property
    def epochs(self) -> int:
        usual = min(max(round(_EXAMPLES_A_RUN / len(self.training)), 1), _MOST_EPOCHS)
        return self.settings.epochs or usual

    def learner(self, settings: TrainSettings) -> "AnswerLearner":
        """The first learner takes the loaded network itself, since a copy would double its size."""
        if self.start:
            network = deepcopy(self.start.network)
        else:
            network = self.model.network if self._unused else self._fetch().network
        self._unused = False
        return AnswerLearner(network, self, settings)

    def train(self, checkpoints: Checkpoints) -> Trained:
        if (settings := self.settings).tune == "lora" and settings.optimizer == "newton-cg":
            steps = self.epochs * len(self.training) / settings.batch_size
            factor = min(max((_LONG_RUN / steps) ** 0.5, 1), _MOST_FACTOR)
            self.settings = replace(settings, lr=factor * (settings.lr or 1))
        details = self.fit_network(task := self.make(), checkpoints)
        model = replace(self.model, network=task.model)
        longest = max(max(int(each.learnt.sum()) for each in self.training) * 2, _FEWEST_TOKENS)
        most = int(min(longest, model.positions / (1 if model.template.apart else 2)))
        task.model.inner.generation_config.max_new_tokens = most
        details |= self.details | {"validation": None}
        if self.held:
            loss = details["history"][details["best_epoch"] - 1]["validation"]["loss"]
            details |= self.validated(model, {"rows": len(self.held), "loss": loss})
        return Trained(model, details)

    def validated(self, model: Any, figures: dict[str, Any]) -> dict[str, Any]:
        """Return the report's entries on validation, with a few answers from all over the rows."""
        chats: list[Chat] = list({chat[:-1]: chat for chat in self.held}.values())
        chats = chats[:: max(len(chats) // _SHOWN, 1)][:_SHOWN]
        answers = model.answer([chat[:-1] for chat in chats])
        examples = [
            {"prompt": chat[-2].content, "response": answer, "reference": chat[-1].content}
            for chat, answer in zip(chats, answers, strict=True)
        ]
        shown = [{key: shorten(text, 300) for key, text in each.items()} for each in examples]
        return {"validation": figures, "examples": shown}


class AnswerLearner(Learner):
    def __init__(self, network: AnswerNetwork, run: RespondRun, settings: TrainSettings) -> None:
        network.requires_grad_(settings.tune == "all")
        super().__init__(network, [each.ids for each in run.training], settings)
        self._train, self._held = run.training, run.validation
        self._usual = float(np.mean([each.learnt.sum() for each in run.training]))

    def pieces(self, rows: np.ndarray) -> list[np.ndarray]:
        return [rows[run] for run in self.model.pieces(self.lengths[rows])]

    def loss(self, rows: np.ndarray) -> torch.Tensor:
        """Each token counts alike, whichever batch, piece or process it falls in."""
        logits, wanted = self.model([self._train[row] for row in rows])
        mean = F.cross_entropy(logits, wanted, label_smoothing=self.settings.label_smoothing)
        return mean * (len(wanted) / (len(rows) * self._usual))

    def validate(self) -> dict[str, float]:
        return self.model.figures(self._held)
