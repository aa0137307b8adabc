"""A flag that a message advises is one that the command then accepts."""

import ast
import csv
import re
from pathlib import Path

import pytest

import newtoncg
from tests.tagged import write_conll
from tests.toy import toy_rows, write_rows

pytestmark = pytest.mark.usefixtures("no_pictures")

FIXTURES = Path(__file__).parents[1] / "fixtures"
FLAG = re.compile(r"(?<![\w-])--[a-z][a-z-]*[a-z]")
CHOICE = re.compile(r"(--(?:task|model|tune|optimizer)) ([a-z][a-z-]+)\b")
PROSE = {"and", "for", "is", "has", "must", "to", "names"}


def messages():
    """Yield every string in the source that is not a docstring."""
    for path in Path(newtoncg.__file__).parent.rglob("*.py"):
        nodes = list(ast.walk(ast.parse(path.read_text("utf-8"))))
        bare = {node.value for node in nodes if isinstance(node, ast.Expr)}
        constants = (
            node.value for node in nodes if isinstance(node, ast.Constant) and node not in bare
        )
        yield from (value for value in constants if isinstance(value, str))


def test_every_flag_and_choice_in_a_message_exists(cli):
    commands = "inspect", "train", "evaluate", "predict", "compare", "study", "export"
    commands += "index", "search"
    helps = "".join(cli(command, "--help").out for command in commands)
    text = "\n".join(messages())
    assert set(FLAG.findall(text)) <= set(FLAG.findall(helps))
    advised = {pair for pair in CHOICE.findall(text) if pair[1] not in PROSE}
    assert {
        pair for pair in advised if "Invalid value" in cli("train", "absent.csv", *pair).err
    } == set()


@pytest.fixture
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rows = toy_rows(20)
    write_rows(Path("classes.csv"), rows)
    write_conll(Path("tags.conll"))
    with Path("pairs.csv").open("w", newline="") as file:
        pairs = ((f"{a} is a sentence.", f"{a} is another one.") for a, _ in rows)
        csv.writer(file).writerows([("sentence1", "sentence2"), *pairs])


@pytest.mark.usefixtures("files")
@pytest.mark.parametrize("start", ["crf", "pretrained", "gru", "tuned"])
def test_the_task_that_a_starting_point_advises_takes_it(cli, start):
    flags = "--init-from", FIXTURES / "taggers" / "v1" / start, "--epochs", 1
    refusal = cli("train", "classes.csv", *flags).err
    advised = re.findall(r"Add (--task) ([\w-]+)", refusal)
    assert len(advised) == (start in ("gru", "tuned")) != ("only neural models" in refusal)
    for advice in advised:
        assert cli("train", "tags.conll", *flags, *advice).status == 0


@pytest.mark.usefixtures("files")
@pytest.mark.parametrize("data", ["classes.csv", "tags.conll"])
def test_the_model_that_is_advised_is_the_task_s(cli, data):
    flags = "--optimizer", "adam", "--embeddings", "random", "--epochs", 1
    (advice,) = re.findall(r"such as (--model) (\w+)", cli("train", data, *flags).err)
    assert cli("train", data, *flags, *advice).status == 0


@pytest.mark.usefixtures("files")
@pytest.mark.parametrize("columns", [[], ["--text-column", 1, "--text-column", 2]])
@pytest.mark.parametrize(
    "command", [("inspect", "--task", "language-model"), ("predict", FIXTURES / "models/v1/ngram")]
)
def test_a_pair_is_not_advised_where_it_is_refused(cli, command, columns):
    assert cli(*command, "pairs.csv", "--pair-column", 2).status == 2
    assert "--pair-column" not in cli(*command, "pairs.csv", *columns).err
