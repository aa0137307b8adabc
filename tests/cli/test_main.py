import errno
import logging
import subprocess
import sys
from contextlib import nullcontext
from pathlib import Path

import numpy as np
import pytest
import torch
from cyclopts import App

from newtoncg.cli import app
from newtoncg.errors import InputError
from newtoncg.storage.model_folder import damage_reported


@pytest.fixture
def command(monkeypatch):
    """Make a function the program's only command."""
    only = App()
    monkeypatch.setattr(app, "build_app", lambda *_: only)
    return only.default


def test_help_describes_every_command_without_loading_torch():
    script = "import sys, newtoncg.cli.main as m; m.main(['--help']); print('torch' in sys.modules)"
    out = subprocess.check_output([sys.executable, "-c", script], text=True)
    assert "Score a saved model" in out
    assert out.endswith("False\n")


@pytest.mark.parametrize("arguments", [["trian"], ["evaluate"], ["predict", "folder", "--nope"]])
def test_bad_usage_exits_with_2(cli, arguments):
    run = cli(*arguments)
    assert (run.status, run.out) == (2, "")
    assert run.err.startswith("error: ")


@pytest.mark.parametrize(
    ("error", "status", "message"),
    [
        (InputError("line 3: \x1b[2J"), 2, r"line 3: \x1b[2J"),
        (
            PermissionError(errno.EACCES, "Permission denied", "a.csv"),
            2,
            "a.csv: Permission denied",
        ),
        (OSError(errno.ENOSPC, "No space left on device"), 1, "No space left on device"),
        (KeyboardInterrupt(), 1, "interrupted"),
    ],
)
def test_failures_are_a_message_and_a_status(cli, command, error, status, message):
    @command
    def fail():
        error.add_note("Go on with --resume.")
        raise error

    run = cli()
    assert (run.status, run.err) == (status, f"error: {message}\nGo on with --resume.\n")


@pytest.mark.parametrize(
    ("rank", "out", "err"), [("0", "result\n", "reading\nwarning: odd\\x07\n"), ("1", "", "")]
)
def test_only_rank_0_prints(cli, command, monkeypatch, rank, out, err):
    @command
    def speak():
        logging.getLogger("newtoncg.data").info("reading")
        logging.getLogger("newtoncg.data").warning("odd\a")
        print("result")

    monkeypatch.setenv("RANK", rank)
    run = cli()
    assert (run.status, run.out, run.err) == (0, out, err)


def test_ctrl_c_while_the_libraries_load_is_a_message():
    script = """
import signal, sys
def interrupt(event, details):
    if event == "import" and details[0] == "cyclopts":
        signal.raise_signal(signal.SIGINT)
sys.addaudithook(interrupt)
from newtoncg.cli.main import main
main()
"""
    run = subprocess.run([sys.executable, "-c", script], capture_output=True, check=False)
    assert (run.returncode, run.stderr) == (1, b"error: interrupted\n")


def test_a_second_file_is_refused_with_the_remedy(cli):
    run = cli("inspect", "a.csv", "b.csv")
    assert run.status == 2
    assert run.err.startswith("error: too many arguments: b.csv. Only train reads several")


@pytest.mark.parametrize("blamed", [False, True])
@pytest.mark.parametrize("allocate", [bytearray, np.ones, torch.ones])
def test_running_out_of_memory_is_a_message(cli, command, allocate, blamed):
    @command
    def fail():
        with damage_reported(Path("model")) if blamed else nullcontext():
            allocate(2**58)

    run = cli()
    assert (run.status, run.err.startswith("error: out of memory. ")) == (1, True)


def test_a_missing_library_is_a_message(cli, command):
    @command
    def fail():
        __import__("absent_library")

    run = cli()
    assert run.status == 1
    assert run.err.startswith("error: this needs absent_library, which is not installed.")
