"""A table of chats, or of prompts and their answers → conversations."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from newtoncg.data.corpora.conversations import (
    ASSISTANT,
    SYSTEM,
    USER,
    Chat,
    Conversations,
    Turn,
    as_list,
    read_turns,
    refuse_unlearnable,
)
from newtoncg.data.corpora.examples import report_skipped
from newtoncg.data.corpora.inputs import Inputs, read_inputs
from newtoncg.data.corpora.read_pairs import check_quotes
from newtoncg.data.corpora.two_files import read_table
from newtoncg.data.names import TEXT_ROLES, Role, is_dialogue
from newtoncg.data.options import ColumnNames, ReadOptions
from newtoncg.data.schema.columns import Column, Schema, called
from newtoncg.data.tables.rows import Row, Table, as_text, cell_text, is_list_of, is_turns
from newtoncg.errors import InputError

logger = logging.getLogger(__name__)

_ANSWERS = "output response completion answer answers answers.text reply summary highlights target"
# The columns that make a prompt, in its order. The one with a star must be there.
_PROMPTS = "*instruction input context", "context passage *question", "context *prompt input"
_SYSTEMS = "system", "system_prompt", "system_message"


def holds_conversations(records: Sequence[Mapping[str, Any]], options: ReadOptions) -> bool:
    """Whether these are chats, or prompts and answers by name, with no sign that they have classes.

    A label column or a flag is such a sign, unless it names answers that are different sentences.
    """
    names = {name for record in records for name in record}
    cells = (as_list(cell) for record in records for cell in record.values())
    if options.text_column or options.pair_column or "label" in names:
        return False
    if asked := (options.label_column or "").casefold():
        worded = {text for r in records if len((text := as_text(r.get(asked))).split()) > 3}
        return asked in _ANSWERS.split() and len(worded) > 0.8 * len(records)
    return is_dialogue(names) or any(map(is_turns, cells))


@dataclass(frozen=True)
class Layout:
    """The columns of a conversation. The prompt is one column of messages, or texts to join."""

    prompt: list[Column]
    answer: Column | None
    system: list[Column]
    history: list[Column]

    @property
    def all(self) -> list[Column]:
        return [*self.prompt, self.answer] if self.answer else self.prompt

    def chat(self, table: Table, row: Row) -> Chat:
        line, cells = row
        place = table.place(line)
        own = {column.index for column in self.all if not column.has_turns}
        names = (name.strip().casefold() for name in table.names)
        others = {name: cells[i] for i, name in enumerate(names) if i not in own}
        refuse_unlearnable(others, place)
        if as_text(others.get("label")).casefold() == "false":
            refuse_unlearnable({"rejected": True}, place)
        turns = self._turns(table, row, self.prompt, USER)
        if self.answer:  # Answers in the prompt are then only context.
            turns = tuple(turn._replace(learnt=False) for turn in turns)
            turns += self._turns(table, row, [self.answer], ASSISTANT)
        for column in self.history:
            turns = _earlier_turns(as_list(cells[column.index]), place) + turns
        system = table.text(*row, [self.system[0].index]) if self.system else ""
        given = any(turn.role == SYSTEM for turn in turns)
        return (Turn(SYSTEM, system), *turns) if system and not given else turns

    def read(self, table: Table, row: Row) -> tuple[Chat, bool]:
        """Return what is to be answered, and whether there is anything."""
        chat = self.chat(table, row)
        while chat and chat[-1].role == ASSISTANT:
            chat = chat[:-1]
        return chat, any(turn.content for turn in chat)

    @staticmethod
    def _turns(table: Table, row: Row, columns: list[Column], role: str) -> Chat:
        (line, cells), answers = row, role == ASSISTANT
        cell = cells[columns[0].index]
        if columns[0].has_turns:
            turns = read_turns(as_list(cell) or [], table.place(line))
            return tuple(t._replace(learnt=t.role == role) for t in turns) if answers else turns
        if answers and isinstance(cell, list):
            return (Turn(role, cell_text(cell[:1]), learnt=True),)
        texts = (table.text(*row, [column.index]) for column in columns)
        return (Turn(role, "\n\n".join(filter(None, texts)), answers),)

    def __str__(self) -> str:
        return " + ".join(map(str, self.prompt))


def read_conversations(source: str | Path, options: ReadOptions) -> Conversations:
    table, rows, _ = read_table(str(source), replace(options, whole_lists=True))
    if not (rows and table.own_names):
        raise InputError(
            f"{source}: found {'one column' if rows else 'no rows'}, but need conversations, or a "
            "prompt and its answer. Name what separates the columns with --delimiter."
        )
    schema = Schema(table, rows, options)
    layout = _choose(schema, answered=True)
    layout.chat(table, rows[0])  # What is refused comes before what is missing.
    used = [*layout.all, *layout.system, *layout.history]
    about = {**table.layout, "text_column": list(map(str, layout.prompt))}
    about |= {"label_column": layout.answer and str(layout.answer)}
    about |= {"unused_columns": [str(c) for c in schema.besides(*used) if c.values]}
    if layout.answer:
        logger.info(
            "%s: the prompt is column %s, and the answer %s.", source, layout, layout.answer
        )
    answer = layout.answer.name if layout.answer else ""
    names = ColumnNames(tuple(column.name for column in layout.prompt if column.name), answer)
    read = Conversations(table.source, unit=table.unit, layout=about, columns=names)
    for row in rows:
        if fault := table.fault(row, [column.index for column in layout.all]):
            read.take_chat(row[0], (), fault)
            continue
        chat, cell = layout.chat(table, row), row[1][layout.all[-1].index]
        check_quotes(table, row[0], [turn.content for turn in chat], options)
        others = list(map(cell_text, cell[1:])) if is_list_of(cell, str) else []
        read.take_chat(row[0], chat, others=others)
    report_skipped(read, len(read), "conversation", "a prompt and an answer")
    return read


def read_prompts(file: Path, options: ReadOptions) -> Inputs:
    """Open lines of questions, or a table. Its items' texts are strings or chats."""

    def choose(schema: Schema) -> Any:
        return _choose(schema, answered=False)

    return read_inputs(file, replace(options, whole_lists=True), choose=choose)


def _choose(schema: Schema, *, answered: bool) -> Layout:
    """Go by flags, by messages, by the model's columns, by usual names, and last by order."""
    taken = [*schema.texts, schema.label]
    free = [column for column in schema.besides(*taken) if not column.is_key]
    system = _named(free, *_SYSTEMS)
    free = [column for column in free if column not in system]
    answers = [schema.label] if schema.label else called([schema.trained_on.label], free)
    answers = answers or _named(free, *_ANSWERS.split())
    for column in _named(free, "rejected", "non_preferred_output"):
        refuse_unlearnable({column.name.strip().casefold(): True}, schema.source)
    if len(_named(free, "role", "content", "from", "value")) > 1:
        raise InputError(
            f"{schema.source} has one message in each row. Give each conversation a row, as in "
            '{"messages": [{"role": "user", "content": "Hello"}, ...]}.'
        )
    free = [column for column in free if column not in answers]
    chats = [column for column in free if column.has_turns]
    whole = _named(chats, "messages", "conversations", "conversation")
    prompt = schema.texts or whole[:1] or _named(chats, "prompt") or chats[:1]
    prompt = prompt or _usual_prompt(free, schema.trained_on.text)
    free = [c for c in free if c.values and c not in prompt and c.role is not Role.OTHER]
    if not prompt:
        named = [column for column in free if column.role in TEXT_ROLES]
        ordered = len(free) == 2 and not answers and (answered or len(named) != 1)
        found = free[:1] if ordered else named or [c for c in free if c.bulk] or free
        prompt = [schema.only(found, "the prompt", "--text-column")]
    answer = None
    if answered and (schema.label or not prompt[0].has_turns or (answers and not whole)):
        found = [c for c in answers if c.values] or answers or [c for c in free if c not in prompt]
        answer = schema.only(found, "the answer", "--label-column")
    history = [c for c in _named(free, "history") if c is not answer and c not in prompt]
    return Layout(prompt, answer, system, history)


def _usual_prompt(free: list[Column], trained: Sequence[str]) -> list[Column]:
    """A model's own columns come first, unless the usual ones add to them."""
    usual = (
        _named(free, *names.replace("*", "").split())
        for names in _PROMPTS
        if _named(free, names.partition("*")[2].split()[0])
    )
    found, own = next(usual, []), called(trained, free)
    return found if set(own) <= set(found) else own


def _named(columns: list[Column], *names: str) -> list[Column]:
    return [column for name in names for column in called([name], columns)]


def _earlier_turns(history: Any, place: str) -> Chat:
    """Alpaca's `history` is a list of questions, each with its answer."""
    if is_list_of(history, list) and all(len(pair) == 2 for pair in history):
        roles = USER, ASSISTANT
        history = [
            {"role": r, "content": t} for p in history for r, t in zip(roles, p, strict=True)
        ]
    return read_turns(history or [], place)
