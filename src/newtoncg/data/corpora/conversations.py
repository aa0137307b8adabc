"""Conversations, and the lists of messages that they are read from."""

import ast
import json
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from newtoncg.data.corpora.pairs import Pairs
from newtoncg.data.limits import MAX_FIELD, field_too_long
from newtoncg.data.tables.rows import as_text, cell_text
from newtoncg.errors import InputError

SYSTEM, USER, ASSISTANT = "system", "user", "assistant"

_ROLES = {
    **dict.fromkeys((SYSTEM, "developer"), SYSTEM),
    **dict.fromkeys((USER, "human", "prompter"), USER),
    **dict.fromkeys((ASSISTANT, "gpt", "chatgpt", "model", "bot", "ai", "bard", "bing"), ASSISTANT),
}
# The keys, roles and types of content that mark each kind of data that is refused.
_REFUSED = {
    "tool calls": """tool tools tool_call tool_calls tool_use tool_result function functions
        function_call function_response observation ipython""",
    "images": "image images image_url input_image",
    "audio or video": "audio audios input_audio video videos",
    "preference pairs": "chosen rejected preferred_output non_preferred_output kto_tag",
}
REFUSED = {mark: kind for kind, marks in _REFUSED.items() for mark in marks.split()}


class Turn(NamedTuple):
    """A message. An answer that is not `learnt` is only context for the later ones."""

    role: str
    content: str
    learnt: bool = False


Chat = tuple[Turn, ...]


class Conversations(Pairs):
    """Pairs of a last question and its answer, with the whole of each chat.

    `alternatives` holds each row's other right answers, as SQuAD gives them.
    """

    def __init__(self, name: str = "", **fields: Any) -> None:
        super().__init__(name, **fields)
        self.chats: list[Chat] = []
        self.alternatives: list[Sequence[str]] = []

    def take_chat(
        self, line: int, chat: Chat, fault: str | None = None, others: Sequence[str] = ()
    ) -> None:
        """Add a chat up to its last answer, or count it as skipped."""
        while chat and not chat[-1].learnt:
            chat = chat[:-1]
        questions = [turn.content for turn in chat if turn.role == USER]
        if not (chat and all(turn.content for turn in chat if turn.learnt)):
            fault = fault or "no answer"
        elif not any(questions):
            fault = fault or "no prompt"
        if fault:
            self.take(line, "", "", fault)
        else:
            self.add(line, questions[-1], chat[-1].content)
            self.chats.append(chat)
            self.alternatives.append(others)


def exchange(prompt: str, answer: str) -> Chat:
    return Turn(USER, prompt), Turn(ASSISTANT, answer, learnt=True)


def as_list(cell: Any) -> Any:
    """Return the list that a cell of text spells, in JSON or as pandas writes it, or the cell."""
    if isinstance(cell, str) and cell.lstrip().startswith("["):
        for parse in json.loads, ast.literal_eval:
            with suppress(ValueError, TypeError, SyntaxError, RecursionError, MemoryError):
                return parse(cell.strip())
    return cell


def read_turns(messages: Any, place: str) -> Chat:
    """Read OpenAI's or ShareGPT's messages. A greeting before any question is not learnt."""
    if not isinstance(messages, list | tuple) or not all(isinstance(m, Mapping) for m in messages):
        raise InputError(
            f'{place}: a conversation must be a list of messages such as {{"role": "user", '
            f'"content": "Hello"}}, not {as_text(messages)[:60]!r}.'
        )
    turns, asked = [], False
    for given in messages:
        message = {str(key).casefold(): value for key, value in given.items()}
        name = as_text(message.get("role") or message.get("from")).strip().casefold()
        refuse_unlearnable({**message, name: True}, place)
        if name not in _ROLES:
            roles = f"{SYSTEM}, {USER} or {ASSISTANT}"
            raise InputError(f"{place}: a message has the role {name!r}. It must be {roles}.")
        role, content = _ROLES[name], message.get("content", message.get("value"))
        asked |= role == USER
        learnt = asked and role == ASSISTANT and message.get("weight") != 0
        turns.append(Turn(role, _words(content, place), learnt))
    return tuple(turn for turn in turns if turn.content or turn.role != SYSTEM)


def refuse_unlearnable(values: Mapping[str, Any], place: str) -> None:
    """Leaving these out would teach answers that do not follow from what the model is shown."""
    for key, value in values.items():
        if (kind := REFUSED.get(key.partition(".")[0])) and as_text(as_list(value)).strip():
            raise InputError(
                f"{place} holds {kind} ({key!r}), and only answers in plain text can be learnt. "
                "Remove such rows, or rewrite them as a prompt and its one right answer."
            )


def _words(content: Any, place: str) -> str:
    if isinstance(content, list):
        parts = [part if isinstance(part, Mapping) else {"text": part} for part in content]
        for part in parts:
            refuse_unlearnable({as_text(part.get("type")): True}, place)
            if part.get("text") is None:
                raise InputError(f"{place}: a part of a message has no text. Remove that part.")
        content = "\n".join(as_text(part["text"]) for part in parts)
    if len(text := cell_text(content)) > MAX_FIELD:
        raise field_too_long(place)
    return text
