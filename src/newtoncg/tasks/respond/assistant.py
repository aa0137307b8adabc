"""A model that answers, as its users meet it: questions or conversations in, answers out."""

import logging
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np
import torch

from newtoncg.data.corpora.conversations import ASSISTANT, USER, Chat, Turn, read_turns
from newtoncg.data.options import NO_NAMES, ColumnNames
from newtoncg.data.text.batches import pad
from newtoncg.data.text.cleaning import clean_text
from newtoncg.data.vectors.hub import ModelFiles
from newtoncg.errors import InputError
from newtoncg.inference import hugging_face
from newtoncg.inference.cuts import cuts_summed, note_cuts
from newtoncg.inference.device import pick_device
from newtoncg.inference.tensors import as_tensors, parts_of, tokenizer_in
from newtoncg.storage.model_folder import Parts
from newtoncg.tasks.respond.export import chat_export
from newtoncg.tasks.respond.network import AnswerNetwork
from newtoncg.tasks.respond.options import ANSWERING, KIND
from newtoncg.tasks.respond.template import Example, Template
from newtoncg.tasks.spec import Exportable, Stored
from newtoncg.training.progress import activity

logger = logging.getLogger(__name__)

_CLASSES = {False: "AutoModelForCausalLM", True: "AutoModelForSeq2SeqLM"}
_SHARE_KEPT = 4  # Answering keeps about a quarter of what training does for a token.


@dataclass(frozen=True)
class Assistant:
    """A network and its template. `base` names the pretrained model that it started from.

    The network's `generation_config` is ours: greedy, with the ids that end an answer.
    """

    task: ClassVar[str] = "respond"
    kind: ClassVar[str] = KIND

    network: AnswerNetwork = field(repr=False)
    template: Template = field(repr=False)
    base: str
    columns: ColumnNames = NO_NAMES

    @classmethod
    def fetch(cls, name: str, max_length: int) -> Self:
        """Load a causal model or an encoder-decoder, from the Hub or a folder."""
        files = ModelFiles(name)
        apart = hugging_face.has_encoder(files)
        inner, wrapper, most = hugging_face.load_pretrained(files, _CLASSES[apart])
        if not (apart or hugging_face.is_causal(inner.config)):
            raise files.refusal(
                "this is an encoder, which cannot write. Name a causal model or an "
                "encoder-decoder, such as distilbert/distilgpt2 or google/flan-t5-small."
            )
        if wrapper.eos_token_id is None or len(wrapper) > len(inner.get_input_embeddings().weight):
            raise files.refusal("it has no eos_token, or has tokens that its network lacks.")
        template = Template.of(wrapper, apart, min(max_length, most))
        start = getattr(inner.generation_config, "decoder_start_token_id", None)
        ends = list(dict.fromkeys([template.end, wrapper.eos_token_id]))
        settings = {"eos_token_id": ends, "pad_token_id": template.end, "do_sample": False}
        if apart:
            settings["decoder_start_token_id"] = template.end if start is None else start
        inner.generation_config = hugging_face.transformers.GenerationConfig(**settings)
        inner.config.task_specific_params = None  # A pipeline would sample by them.
        folder = Path(name).expanduser()
        return cls(
            AnswerNetwork(inner), template, str(folder.resolve()) if folder.is_dir() else name
        )

    def untuned(self) -> Self:
        """Return the model that this started from, asked in the same way."""
        inner = self.fetch(self.base, self.template.max_length).network.inner
        inner.generation_config = self.network.inner.generation_config
        return replace(self, network=AnswerNetwork(inner.to(self.network.inner.device)))

    @property
    def shape(self) -> dict[str, Any]:
        return {"model": "pretrained", "max_length": self.template.max_length}

    @property
    def positions(self) -> float:
        return hugging_face.positions(self.network.inner)

    def predict(
        self,
        texts: Iterable[Any],
        *,
        temperature: float = 0.0,
        max_tokens: int | None = None,
        seed: int = 0,
    ) -> list[str]:
        """Answer each prompt: a string, or a list of `{"role": ..., "content": ...}`.

        Temperature 0 is greedy. An empty prompt gets an empty answer.
        """
        for option, value in zip(ANSWERING, (temperature, max_tokens, seed), strict=True):
            if value is not None:
                option.check(value)
        if isinstance(texts, str) or getattr(texts, "ndim", 1) != 1:
            raise TypeError(f"expected a list of prompts, not one {type(texts).__name__}")
        chats = [_as_chat(text, index) for index, text in enumerate(texts)]
        if not temperature:
            return self.answer(chats, max_tokens)
        with torch.random.fork_rng():
            torch.manual_seed(seed)
            return self.answer(chats, max_tokens, do_sample=True, temperature=float(temperature))

    @cuts_summed()
    def answer(self, chats: Sequence[Chat], most: int | None = None, **how: Any) -> list[str]:
        """Generate at most so many tokens for each. `how` holds further settings of `generate`."""
        inner, template = self.network.eval().inner, self.template
        most = most or inner.generation_config.max_new_tokens
        room = template.max_length
        if not template.apart:
            room = int(min(room, max(self.positions - most, self.positions / 2)))
        asked = [i for i, chat in enumerate(chats) if any(turn.content for turn in chat)]
        whole = [template.prompt(chats[i]) for i in asked]
        note_cuts(sum(len(prompt) > room for prompt in whole), room)
        prompts = [np.array(template.shortened(prompt, room)) for prompt in whole]
        sizes = np.array([(len(p) + most) * how.get("num_beams", 1) for p in prompts]) / _SHARE_KEPT
        answers, done, unfinished = [""] * len(chats), 0, 0
        with activity("Answering", len(asked)) as show:
            for rows in self.network.pieces(sizes):
                found = self._generate([prompts[row] for row in rows], most, how)
                for row, ids in zip(rows, found, strict=True):
                    answers[asked[row]] = template.decode(ids)
                    unfinished += {*ids}.isdisjoint(inner.generation_config.eos_token_id)
                done += len(rows)
                show(f"Answered {done:,} of {len(asked):,}", done)
        if unfinished:
            logger.warning("%d of the answers had not ended after %d tokens.", unfinished, most)
        return answers

    def _generate(self, prompts: list[np.ndarray], most: int, how: Any) -> list[list[int]]:
        inner, apart = self.network.inner, self.template.apart
        ids, mask = pad(prompts if apart else [p[::-1].copy() for p in prompts], inner.device)
        ids, mask = (ids, mask) if apart else (ids.flip(1), mask.flip(1))
        given = 1 if apart else ids.shape[1]
        how = {"max_new_tokens": int(min(most, self.positions - given)), "use_cache": True, **how}
        with hugging_face.quietly():
            found = inner.generate(input_ids=ids, attention_mask=mask.long(), **how)
        return found[:, given:].tolist()

    def encode(self, chats: Sequence[Chat]) -> tuple[list[Example], int, int]:
        """Return examples, and how many chats had a prompt cut, or an answer that is too long."""
        examples, cut, left_out, positions = list[Example](), 0, 0, self.positions
        for chat in chats:
            own, shortened = self.template.examples(chat, positions)
            examples += own
            cut, left_out = cut + shortened, left_out + (not own)
        if not examples:
            raise InputError(
                f"Every answer is too long for the {positions} tokens that {self.base} reads. "
                "Shorten them, or choose another --embeddings."
            )
        if left_out:
            logger.warning("Left out %d rows with answers too long for the model.", left_out)
        return examples, cut, left_out

    def loss(self, chats: Sequence[Chat]) -> float:
        return self.network.figures(self.encode(chats)[0])["loss"]

    def export(self) -> Exportable:
        return chat_export(self.network.inner, self.template)

    def to_stored(self) -> tuple[dict[str, Any], Parts]:
        template, inner = self.template, self.network.inner
        config, weights = hugging_face.taken_apart(inner)
        config |= {"generation": inner.generation_config.to_diff_dict(), "base": self.base}
        config |= {name: getattr(template, name) for name in ("roles", "end", "max_length")}
        config |= {"template": template.text}
        return {"kind": self.kind}, parts_of(config, weights, template.tokenizer)

    @classmethod
    def from_stored(cls, stored: Stored, device: str) -> Self:
        config = stored.parts.config
        apart, weights = config["network"].get("is_encoder_decoder"), stored.parts.arrays
        inner = hugging_face.rebuild_network(
            config["network"], as_tensors(weights), _CLASSES[bool(apart)], config["tied"]
        )
        # Other settings could name code on the Hub.
        kept = "eos_token_id pad_token_id decoder_start_token_id do_sample max_new_tokens num_beams"
        settings = {k: v for k, v in config["generation"].items() if k in kept.split()}
        inner.generation_config = hugging_face.transformers.GenerationConfig(**settings)
        own = dict(config["roles"]), str(config["template"]), config["end"], bool(apart)
        template = Template(tokenizer_in(stored.parts), *own, config["max_length"])
        network = AnswerNetwork(inner.to(pick_device(device)))
        return cls(network, template, str(config["base"]), stored.columns)


def _as_chat(prompt: Any, index: int) -> Chat:
    if isinstance(prompt, str):
        return (Turn(USER, clean_text(prompt)),)
    if isinstance(prompt, tuple) and all(isinstance(turn, Turn) for turn in prompt):
        return prompt
    chat = read_turns(prompt, f"Prompt {index + 1}")
    if chat and chat[-1].role == ASSISTANT:
        raise InputError(f"Prompt {index + 1} ends with an answer. End it with the user's message.")
    return chat
