"""`newtoncg train` in two processes, over gloo on loopback."""

import json
import os
import socket
import subprocess
import sys
from pathlib import Path

import pytest
import torch

import newtoncg
from tests.fixtures.make_assistants import FOLDER, write_chats
from tests.toy import quick, same_weights, saved_weights, toy_rows, write_rows

ASSISTANT = FOLDER / "v2" / "causal"
# 33 training rows: batches of 11 divide unevenly, and batches of 2 would leave one row over.
COMMANDS = [
    ["ngram", "--limit", "12"],
    ["pairs", *quick(optimizer="sgd", dropout=0, batch_size=2, clip=1)],
    ["whole", *quick(model="gru")],
    ["broken", *quick(model="gru")],
    ["broken", *quick(model="gru"), "--resume"],
    ["halves", *quick(optimizer="sgd", dropout=0, class_weight="balanced")],
    ["refused", *quick(batch_size=1)],
    ["translator", "--task", "translate", "--width", "8", "--epochs", "1", "--max-length", "8"],
    [
        "answers",
        "--task",
        "respond",
        "--init-from",
        str(ASSISTANT),
        "--tune=all",
        "--optimizer=sgd",
    ],
]


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("ranks")


@pytest.fixture(scope="module")
def run(folder):
    write_rows(folder / "toy.csv", toy_rows(37))
    plan = [(free_port(), ["train", "toy.csv", "--json", "--out", *rest]) for rest in COMMANDS]
    plan[-1][1][1] = str(write_chats(folder / "chats.jsonl"))
    launcher = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2"]
    address = ["--master-addr=127.0.0.1", f"--master-port={free_port()}"]
    return subprocess.run(
        [*launcher, *address, Path(__file__).with_name("ranks_worker.py"), json.dumps(plan)],
        cwd=folder,
        env=os.environ | {"CUDA_VISIBLE_DEVICES": ""},
        capture_output=True,
        text=True,
        timeout=300,
        check=True,
    )


def test_only_rank_0_prints_and_convex_models_do_not_wait(run, folder):
    reports = [json.loads(line) for line in run.stdout.splitlines()]
    assert [report["out"] for report in reports] == [
        "ngram",
        "pairs",
        "whole",
        "broken",
        "halves",
        "translator",
        "answers",
    ]
    assert reports[2]["cached_fraction"] == reports[5]["cached_fraction"] == 1.0
    assert run.stderr.count("Resuming") == run.stderr.count("trains in one process") == 1
    assert newtoncg.load(folder / "ngram").labels == ["fruit", "metal", "tree"]


def test_two_ranks_on_uneven_halves_train_as_one_process_does(run, folder, cli):
    alone = cli("train", folder / "toy.csv", "--json", "--out", folder / "alone", *COMMANDS[5][1:])
    assert alone.json["train_rows"] == 33
    torch.testing.assert_close(saved_weights(folder / "halves"), saved_weights(folder / "alone"))


def test_two_ranks_learn_answers_as_one_process_does(run, folder, cli):
    assert cli("train", folder / "chats.jsonl", "--out", folder / "one", *COMMANDS[-1][1:]).out
    both, one = (newtoncg.load(folder / name).network.state_dict() for name in ("answers", "one"))
    torch.testing.assert_close(both, one, atol=1e-4, rtol=0)


def test_ctrl_c_on_one_rank_stops_all_and_loses_nothing(run, folder):
    assert "Resuming after step 1 of 6" in run.stderr
    assert same_weights(folder / "broken", folder / "whole")


def test_no_rank_is_ever_left_without_rows(run):
    assert json.loads(run.stdout.splitlines()[1])["history"][0]["steps"] == 16
    assert "2 processes cannot share batches of 1" in run.stderr
