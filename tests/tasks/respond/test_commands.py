"""Training tiny models to answer, then asking, scoring and exporting them."""

import json
import shutil
import signal
from itertools import count
from pathlib import Path

import pytest
import torch
import transformers

import newtoncg
from newtoncg.tasks.families.run import prepare
from newtoncg.tasks.respond.assistant import Assistant
from newtoncg.tasks.settings import TrainSettings
from newtoncg.tasks.spec import Data
from newtoncg.training import loop
from tests.fixtures.make_assistants import CHAT_ML, FOLDER, PROMPTS, ROWS, write_base, write_chats
from tests.fixtures.make_models import write_encoder

pytestmark = pytest.mark.usefixtures("no_pictures")

SAVED = FOLDER / "v2" / "causal"
QUESTIONS = [question for question, _ in ROWS[::5]]


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_chats("chats.jsonl")
    Path("pairs.tsv").write_text("".join(f"{q}\t{a}\n" for q, a in ROWS), "utf-8")


def asked(text):
    return [{"role": "user", "content": text}]


def weights(folder):
    return newtoncg.load(folder).network.state_dict()


@pytest.mark.parametrize(
    ("architecture", "template", "tune"),
    [("GPT2", None, "all"), ("Llama", CHAT_ML, "lora"), ("T5", None, "lora")],
    ids=["plain", "own template", "encoder-decoder"],
)
def test_a_model_learns_and_its_export_answers_alike(cli, architecture, template, tune):
    write_base("base", architecture, template)
    write_chats("chats.jsonl", "be brief")
    flags = "--embeddings", "base", "--tune", tune, "--epochs", 20, "--validation", "chats.jsonl"
    report = cli("train", "chats.jsonl", *flags, "--out", "m", "--json").json
    scores = cli("evaluate", "m", "chats.jsonl", "--untuned", "--json").json
    assert scores["loss"] == pytest.approx(report["validation"]["loss"], 1e-4)
    assert scores["loss"] < scores["untuned"]["loss"] / 2
    assert len(report["examples"]) == 3
    shutil.rmtree("base")
    ours = newtoncg.load("m").predict(QUESTIONS)
    assert all(answer.startswith("it ") for answer in ours)
    usage = cli("export", "m", "--out", "exported").out.splitlines()[1:]
    for question, answer in zip(QUESTIONS[:2], ours, strict=False):
        names = {"transformers": transformers, "text": question}
        exec("\n".join(usage), names)
        assert names["answer"] == answer


@pytest.mark.parametrize("tied", [True, False])
def test_an_export_says_whether_its_head_is_tied(tied):
    write_base("base", "T5")
    model = Assistant.fetch("base", 64)
    inner = model.network.inner
    shared = inner.get_input_embeddings().weight
    inner.lm_head.weight = shared if tied else torch.nn.Parameter(shared.detach() + 1)
    Path("out").mkdir()
    model.export().write(Path("out"))
    assert json.loads(Path("out/config.json").read_bytes())["tie_word_embeddings"] is tied


def test_adapters_leave_the_embeddings_and_the_head_alone(cli):
    write_base("base", "Llama")
    before = transformers.AutoModelForCausalLM.from_pretrained("base").state_dict()
    run = cli("train", "chats.jsonl", "--embeddings", "base", "--epochs", 1, "--out", "m")
    assert run.out.count("Answer: ") == run.out.count("Wanted: it ") > 0
    after = newtoncg.load("m").network.inner.state_dict()
    moved = {name for name in before if not torch.equal(before[name], after[name])}
    assert moved == {name for name in before if "proj" in name}


def test_predict_takes_lines_conversations_and_tables(cli):
    answers = ["it drinks milk", "it makes honey"]
    questions = ["now the cat", "now the bee"]
    assert (
        cli("predict", SAVED, stdin="now the cat\n\nnow the bee\n").out
        == "\n\n".join(answers) + "\n"
    )
    for wrap in asked, lambda q: {"messages": asked(q)}, lambda q: {"instruction": q}:
        for count_ in 1, 2:
            stdin = "".join(json.dumps(wrap(q)) + "\n" for q in questions[:count_])
            replies = cli("predict", SAVED, "--json", stdin=stdin).json_lines
            assert replies == [{"response": answer} for answer in answers[:count_]]
    assert cli("predict", SAVED, "chats.jsonl", "--out", "out.csv").status == 0
    assert Path("out.csv").read_text("utf-8").splitlines()[1].endswith(",it drinks milk")


def test_the_training_file_s_one_system_prompt_is_supplied():
    model = newtoncg.load(SAVED)
    rows = prepare(Data("chats.jsonl"), TrainSettings(task="respond", init_from=SAVED))
    assert model.template.decode(rows.training[0].ids.tolist()).startswith("system be brief user")
    assert model.predict([asked("now the dog"), "now the dog"]) == ["it barks at night"] * 2


def test_sampling_follows_the_seed_and_a_short_limit_is_reported(caplog):
    model = newtoncg.load(SAVED)
    first, again, other = (model.predict(QUESTIONS, temperature=50, seed=n) for n in (1, 1, 2))
    assert first == again != other
    assert model.predict(["now the cat"], max_tokens=2) == ["it drinks"]
    assert "1 of the answers had not ended after 2 tokens" in caplog.text
    with pytest.raises(TypeError, match="a list of prompts"):
        model.predict("now the cat")
    with pytest.raises(ValueError, match="a list of messages"):
        model.predict(asked("now the cat"))


def test_rows_with_one_prompt_are_its_references_and_stay_on_one_side(cli):
    rows = [*((q, "it eats honey") for q, _ in ROWS), *ROWS]
    Path("twice.tsv").write_text("".join(f"{q}\t{a}\n" for q, a in rows), "utf-8")
    scores = cli("evaluate", SAVED, "twice.tsv", "--json").json
    assert [scores[key] for key in ("rows", "prompts", "exact_match", "rouge_l")] == [48, 24, 1, 1]
    run = prepare(Data("twice.tsv"), TrainSettings(task="respond", init_from=SAVED, validation=0.4))
    assert len(run.held) == 2 * len({chat[0] for chat in run.held}) > 10


def test_a_resumed_run_ends_as_an_unbroken_one(cli, monkeypatch):
    command = "train", "chats.jsonl", "--embeddings", write_base("b", "T5"), "--epochs", 2, "--out"
    assert cli(*command, "whole").status == 0
    take_step, steps = loop.take_step, count()

    def interrupted_step(*arguments):
        if next(steps) == 3:
            signal.raise_signal(signal.SIGINT)
        return take_step(*arguments)

    monkeypatch.setattr(loop, "take_step", interrupted_step)
    assert "--resume" in cli(*command, "broken").err
    assert "after step 4" in cli(*command, "broken", "--resume").err
    torch.testing.assert_close(weights("broken"), weights("whole"), atol=0, rtol=0)


def test_a_pretrained_translator_is_trained_scored_and_trained_further(cli):
    flags = "--task", "translate", "--epochs", 1, "--json", "--out"
    base = "--model", "pretrained", "--embeddings", write_base("base", "Bart")
    assert "bleu" in cli("train", "pairs.tsv", *base, *flags, "m").json["validation"]
    assert cli("export", "m", "--out", "exported").status == 0
    saved = SAVED.with_name("translator")
    assert cli("train", "pairs.tsv", "--init-from", saved, *flags, "more").json["model"] == base[1]
    assert cli("evaluate", "more", "pairs.tsv", "--json").json["chrf"] > 80
    assert cli("predict", "more", "--json", stdin="now the cow").json == {
        "translation": "it eats grass"
    }


def test_compare_races_optimizers_on_answers(cli):
    flags = "--optimizer", "newton-cg", "--seeds", 2, "--epochs", 1, "--out", "c"
    run = cli("compare", "chats.jsonl", "--embeddings", write_base("base", "GPT2"), *flags)
    assert (run.status, "newton-cg" in run.out) == (0, True)


def test_what_cannot_work_is_refused(cli):
    write_encoder("encoder")
    Path("other.tsv").write_text("".join(f"{q}\tes ist {q}\n" for q, _ in ROWS), "utf-8")
    for arguments, cause in [
        (("chats.jsonl", "--embeddings", "encoder"), "--embeddings encoder"),
        (("chats.jsonl", "--tune", "head"), "Use --tune lora"),
        (("other.tsv", "--embeddings", write_base("base", "T5")), "cannot write"),
    ]:
        run = cli("train", *arguments, "--task", "respond", "--out", "m")
        assert (run.status, cause in run.err) == (2, True), run.err


@pytest.mark.parametrize("folder", sorted(FOLDER.glob("*/*")), ids=lambda folder: folder.name)
def test_a_released_model_answers_as_it_did(folder):
    recorded = json.loads((folder / "answers.json").read_bytes())
    assert newtoncg.load(folder).predict(PROMPTS) == recorded
