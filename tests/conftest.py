"""Fixtures for the whole suite."""

import io
import json
import signal
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest
import torch
from hypothesis import settings

from newtoncg.cli.main import main

settings.register_profile("repeatable", derandomize=True, deadline=None, max_examples=30)
settings.load_profile("repeatable")

# A run that a script starts in the background ignores Ctrl-C, and so would its children.
signal.signal(signal.SIGINT, signal.default_int_handler)


@dataclass(frozen=True)
class Run:
    """What one command did."""

    status: int
    out: str
    err: str

    @property
    def json(self):
        assert self.status == 0, self.err
        return json.loads(self.out)

    @property
    def json_lines(self):
        assert self.status == 0, self.err
        return [json.loads(line) for line in self.out.splitlines()]


@pytest.fixture(autouse=True)
def same_random_numbers():
    """Keep a test's random weights from depending on which tests ran before it."""
    torch.manual_seed(0)


@pytest.fixture
def cli(capsys, monkeypatch):
    """Run the command line in this process: `cli("predict", folder, stdin="a text")`."""

    def run(*arguments, stdin=""):
        data = stdin.encode() if isinstance(stdin, str) else stdin
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BufferedReader(io.BytesIO(data))))
        capsys.readouterr()
        try:
            main([str(argument) for argument in arguments])
            status = 0
        except SystemExit as stop:
            status = stop.code
        return Run(status, *capsys.readouterr())

    return run


@pytest.fixture
def no_pictures(monkeypatch):
    """Keep `train` from drawing its curves, which takes a third of a tiny run's time."""
    monkeypatch.setattr("newtoncg.experiments.report.curves.write_picture", lambda *_: None)


@pytest.fixture(scope="session")
def shared_data():
    """The folder of real data sets beside the repository. Skips the test without it."""
    folder = Path(__file__).parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip(f"{folder} is missing")
    return folder


@pytest.fixture(scope="session")
def saved_models():
    """The folder of tiny saved models, such as `ngram` and `gru`, for food, sport and weather."""
    return Path(__file__).parent / "fixtures" / "models" / "v1"
