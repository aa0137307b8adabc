"""Which tokens a conversation gives, and which of them have a loss."""

from types import SimpleNamespace

import numpy as np
import pytest
import torch

from newtoncg.data.corpora.conversations import Turn, exchange
from newtoncg.errors import InputError
from newtoncg.tasks.respond import network
from newtoncg.tasks.respond.assistant import Assistant
from newtoncg.tasks.respond.train import AnswerLearner
from newtoncg.tasks.settings import TrainSettings
from newtoncg.training.loop import take_steps
from newtoncg.training.optimizers import make_optimizer
from tests.fixtures.make_assistants import CHAT_ML, ROWS, write_base

CHAT = (Turn("system", "be brief"), *exchange(*ROWS[0]), *exchange(*ROWS[2]))
# As the templates of reasoning models do, this drops something from all but the last answer.
THINKING = CHAT_ML.replace(
    "{{ m.content }}", "{{ 'so ' if loop.last and m.role == 'assistant' }}{{ m.content }}"
)


def fetched(folder, architecture, template=None, max_length=40, **changes):
    return Assistant.fetch(write_base(folder, architecture, template, **changes), max_length)


def spelled(model, examples):
    """Put the tokens that have a loss in capitals."""
    token = model.template.tokenizer.id_to_token
    rows = (zip(map(token, each.ids), each.learnt, strict=True) for each in examples)
    return [" ".join(word.upper() if learnt else word for word, learnt in row) for row in rows]


@pytest.mark.parametrize(
    ("architecture", "template", "wanted"),
    [
        (
            "Llama",
            None,
            "<s> System: be brief User: what about the cat Assistant: IT DRINKS MILK </S> "
            "User: what about the dog Assistant: IT BARKS AT NIGHT </S>",
        ),
        (
            "GPT2",
            CHAT_ML,
            "<turn> system be brief <done> <turn> user what about the cat <done> <turn> assistant "
            "IT DRINKS MILK <DONE> <turn> user what about the dog <done> <turn> assistant "
            "IT BARKS AT NIGHT <DONE>",
        ),
        (
            "Bart",
            None,
            "<s> System: be brief User: what about the cat </s> <S> IT DRINKS MILK </S>|"
            "<s> System: be brief User: what about the cat Assistant: it drinks milk "
            "User: what about the dog </s> <S> IT BARKS AT NIGHT </S>",
        ),
    ],
)
def test_only_answers_and_their_ends_are_learnt(tmp_path, architecture, template, wanted):
    model = fetched(tmp_path, architecture, template)
    assert spelled(model, model.encode([CHAT])[0]) == wanted.split("|")


def test_each_answer_follows_the_prompt_that_predict_would_give(tmp_path):
    model = fetched(tmp_path, "GPT2", THINKING)
    first, second = spelled(model, model.encode([CHAT])[0])
    assert first.endswith("assistant SO IT DRINKS MILK <DONE>")
    assert "assistant it drinks milk <done>" in second


@pytest.mark.parametrize("architecture", ["GPT2", "Llama", "T5", "Bart"])
def test_no_prompt_token_has_a_loss(tmp_path, architecture):
    """The reference is the library's own loss, a row at a time, with the prompt masked by hand."""
    model, total, count = fetched(tmp_path, architecture), 0, 0
    ids = model.template.tokenizer.encode
    for prompt, answer in ROWS[::5]:
        if model.template.apart:
            given, labels = ids(prompt).ids, ids(answer).ids
        else:
            given = ids(f"User: {prompt} Assistant: {answer} </s>").ids
            own = len(answer.split()) + 1
            labels = [-100] * (len(given) - own) + given[-own:]
        tokens = sum(label >= 0 for label in labels)
        loss = model.network.inner(torch.tensor([given]), labels=torch.tensor([labels])).loss
        total, count = total + loss.item() * tokens, count + tokens
    assert model.loss([exchange(*row) for row in ROWS[::5]]) == pytest.approx(total / count, 1e-5)


def test_a_long_row_loses_the_start_of_its_prompt_and_never_its_answer(tmp_path):
    model = fetched(tmp_path, "Llama", max_length=8, max_position_embeddings=20)
    chats = [
        exchange("so " * 30 + "the cat", "it drinks milk"),
        exchange("the bee", "it " * 10 + "eats"),
        exchange("the cow", "it " * 30),
    ]
    examples, cut, left_out = model.encode(chats)
    assert spelled(model, examples) == [
        "<s> the cat Assistant: IT DRINKS MILK </S>",
        "<s> Assistant: " + "IT " * 10 + "EATS </S>",
    ]
    assert (cut, left_out) == (2, 1)


def test_a_template_s_refusal_names_the_conversation(tmp_path):
    strict = "{{ raise_exception('no system role') if messages[0].role == 'system' }}" + CHAT_ML
    with pytest.raises(InputError, match=r"about the cat.*no system role"):
        fetched(tmp_path, "GPT2", strict).encode([CHAT])


@pytest.mark.parametrize("optimizer", ["newton-cg", "sgd"])
def test_a_batch_in_pieces_takes_the_step_of_the_whole(tmp_path, monkeypatch, optimizer):
    def stepped():
        model = fetched(tmp_path, "Llama")
        examples = model.encode([exchange(*row) for row in ROWS])[0]
        settings = TrainSettings(task="respond", tune="all", device="cpu")
        run = SimpleNamespace(training=examples, validation=examples)
        task = AnswerLearner(model.network.double(), run, settings)
        steps = take_steps(
            task, make_optimizer(task.model, optimizer), range(3), seed=0, decay_over=None
        )
        return len(task.pieces(np.arange(8))), [s.loss for s in steps], task.model.state_dict()

    one, *whole = stepped()
    monkeypatch.setattr(network, "_CPU_MEMORY", 120_000)
    several, *divided = stepped()
    assert one == 1 < several < 8
    torch.testing.assert_close(divided, whole, atol=1e-5, rtol=1e-5)
