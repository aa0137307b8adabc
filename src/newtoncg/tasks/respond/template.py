"""How a conversation becomes tokens, alike for training, for answering and in an export."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
from jinja2 import TemplateError
from tokenizers import Tokenizer

from newtoncg.data.corpora.conversations import SYSTEM, Chat, exchange
from newtoncg.errors import InputError
from newtoncg.inference.hugging_face import special_tokens, transformers

_SPEAKER = r"{{ m.role | capitalize }}: {{ m.content }}{{ '\n' }}"
_CAUSAL = (
    r"{% for m in messages %}{% if m.role == 'assistant' %}"
    r"{{ 'Assistant:\n' + m.content + eos_token }}{% else %}" + _SPEAKER + "{% endif %}"
    r"{% endfor %}{% if add_generation_prompt %}{{ 'Assistant:\n' }}{% endif %}"
)
# A lone prompt stays bare, as such models met it in their own training.
_ENCODER = (
    "{% if messages | length == 1 %}{{ messages[0].content }}"
    "{% else %}{% for m in messages %}" + _SPEAKER + "{% endfor %}{% endif %}"
)


class Example(NamedTuple):
    """Tokens, and which of them are `learnt`. An encoder reads those that are not."""

    ids: np.ndarray
    learnt: np.ndarray


@dataclass(frozen=True)
class Template:
    """A tokenizer with its chat template, which is `text`.

    Attributes:
        roles: The tokens of roles such as `eos_token`.
        end: The id that ends an answer.
        apart: Whether an encoder reads the prompt, apart from the answer.
        max_length: The most tokens of a row, unless its answer needs more.
    """

    tokenizer: Tokenizer
    roles: dict[str, str]
    text: str
    end: int
    apart: bool
    max_length: int

    @classmethod
    def of(cls, wrapper: Any, apart: bool, max_length: int) -> Self:
        """Take the template of a `transformers` tokenizer, or give it a plain one."""
        tokenizer = Tokenizer.from_str(wrapper.backend_tokenizer.to_str())
        probe = tokenizer.encode("a")
        own = [i for i, added in enumerate(probe.special_tokens_mask) if not added] or [0]
        ends = probe.tokens[: own[0]], probe.tokens[own[-1] + 1 :]
        opening, closing = (f"{{{{ {_literal(''.join(tokens))} }}}}" for tokens in ends)
        text = opening + (_ENCODER + closing if apart else _CAUSAL)
        text = wrapper.get_chat_template() if wrapper.chat_template else text
        made = cls(
            tokenizer, special_tokens(wrapper), text, wrapper.eos_token_id, apart, max_length
        )
        # A turn may end with another token than a document does.
        after = made._ids(made._render(exchange("a", "@@")).rpartition("@@")[2])
        added = tokenizer.get_added_tokens_decoder()
        marks = [i for i in after if i in added and added[i].special and not apart]
        return replace(made, end=marks[0]) if marks else made

    def with_system_of(self, chats: Sequence[Chat]) -> Self:
        """If all the chats have one system prompt, supply it wherever there is none."""
        first, *others = {chat[0] for chat in chats}
        if others or first.role != SYSTEM:
            return self
        usual = f"[{{'role': 'system', 'content': {_literal(first.content)}}}]"
        supply = f"{{% set messages = {usual} + messages %}}"
        text = f"{{% if messages[0].role != 'system' %}}{supply}{{% endif %}}{self.text}"
        return replace(self, text=text)

    def prompt(self, chat: Chat) -> list[int]:
        return self._ids(self._render(chat, asking=True))

    def shortened(self, prompt: list[int], most: int) -> list[int]:
        """Drop a prompt's start, but for a token that opens every text."""
        if len(prompt) <= most:
            return prompt
        opening = prompt[:1] if most > 1 and prompt[0] == self.id_of("bos_token") else []
        return opening + prompt[len(opening) - most :]

    def examples(self, chat: Chat, positions: float) -> tuple[list[Example], bool]:
        """Return a chat's examples, and whether a prompt was cut. `positions` is the model's limit.

        Answers share an example while each prompt goes on from the last answer. One that is too
        long for the model gives none.
        """
        rows, cut = list[tuple[list[int], list[bool]]](), False
        for index in (i for i, turn in enumerate(chat) if turn.learnt):
            prompt, answer = self._sides(chat[: index + 1])
            room = self.max_length if self.apart else self.max_length - len(answer)
            room = max(room, self.max_length // 4, 1)
            if len(answer) + (0 if self.apart else min(room, len(prompt))) > positions:
                continue
            cut |= len(prompt) > room
            prompt, learnt = self.shortened(prompt, room), []
            if rows and not self.apart and prompt[: len(rows[-1][0])] == rows[-1][0]:
                learnt = rows.pop()[1]
            learnt += [False] * (len(prompt) - len(learnt)) + [True] * len(answer)
            rows.append((prompt + answer, learnt))
        return [Example(*map(np.array, row)) for row in rows], cut

    def decode(self, ids: list[int]) -> str:
        return self.tokenizer.decode(ids, skip_special_tokens=True).strip()

    def id_of(self, role: str) -> int | None:
        return self.tokenizer.token_to_id(self.roles[role]) if role in self.roles else None

    def _sides(self, chat: Chat) -> tuple[list[int], list[int]]:
        """Return the prompt, as `predict` would give it, and the last answer with its end."""
        asked, content = self._render(chat[:-1], asking=True), chat[-1].content
        prompt = self._ids(asked)
        if self.apart:
            answer = self.tokenizer.encode(content).ids
            return prompt, answer if answer[-1:] == [self.end] else [*answer, self.end]
        whole = self._render(chat)
        if whole.startswith(asked) and (start := whole.find(content, len(asked))) >= 0:
            content = whole[len(asked) : start] + content  # such as a space before it
        both = self._ids(asked + content)
        answer = both[len(prompt) :] if both[: len(prompt)] == prompt else self._ids(content)
        return prompt, [*answer, self.end]

    def _ids(self, text: str) -> list[int]:
        return self.tokenizer.encode(text, add_special_tokens=False).ids

    def _render(self, chat: Chat, asking: bool = False) -> str:
        messages = [{"role": turn.role, "content": turn.content} for turn in chat]
        try:
            return self._wrapper.apply_chat_template(
                messages, chat_template=self.text, add_generation_prompt=asking, tokenize=False
            )
        except TemplateError as error:
            roles, words = ", ".join(turn.role for turn in chat[:6]), chat[-1].content[:40]
            raise InputError(
                f"The model's chat template refuses the conversation with {words!r}, whose turns "
                f"start {roles}: {error}. Change its turns, or choose another --embeddings."
            ) from error

    @cached_property
    def _wrapper(self) -> Any:
        return transformers.PreTrainedTokenizerFast(tokenizer_object=self.tokenizer, **self.roles)


def _literal(text: str) -> str:
    """Spell a text as a string in Jinja, whose escapes are JSON's."""
    return json.dumps(text, ensure_ascii=False)
