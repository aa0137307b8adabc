"""Nothing is lost, however a run ends."""

import errno
import itertools
import re
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

import newtoncg
from newtoncg.storage.checkpoint_file import FILE_NAME
from newtoncg.training import checkpoint, loop
from tests.toy import quick, same_weights, toy_rows, write_rows

pytestmark = pytest.mark.usefixtures("no_pictures")

FIXTURES = Path(__file__).parents[1] / "fixtures"


@pytest.fixture
def train(cli, tmp_path):
    """Train on the toy file, at 3 steps an epoch, into a folder of `tmp_path`."""
    data = write_rows(tmp_path / "toy.csv", toy_rows(45))
    return lambda out, *flags: cli("train", data, "--out", tmp_path / out, *flags)


@pytest.fixture
def before_step(monkeypatch):
    """Arrange for something to happen once, as the step with this number begins."""

    def arrange(number, event):
        take_step, steps = loop.take_step, itertools.count(1)

        def eventful(*arguments):
            if next(steps) == number:
                event()
            return take_step(*arguments)

        monkeypatch.setattr(loop, "take_step", eventful)

    return arrange


def ctrl_c():
    signal.raise_signal(signal.SIGINT)


@pytest.mark.parametrize(
    "choices",
    [
        *({"model": model} for model in ("lstm", "transformer")),
        *({"optimizer": name} for name in ("classic", "adam", "rmsprop", "adagrad", "sgd")),
    ],
    ids=lambda choices: "-".join(choices.values()),
)
def test_ctrl_c_loses_no_step(train, before_step, tmp_path, choices):
    flags = quick(dropout=0.3, **choices)
    before_step(5, ctrl_c)
    stopped = train("broken", *flags)
    assert stopped.status == 1
    assert "--resume" in stopped.err

    assert "Resuming after step 5 of 6" in train("broken", *flags, "--resume").err
    assert train("whole", *flags, "--resume").status == 0
    assert same_weights(tmp_path / "broken", tmp_path / "whole")
    assert not (tmp_path / "broken" / FILE_NAME).exists()


def test_a_second_ctrl_c_falls_back_on_the_timed_checkpoint(train, before_step, monkeypatch):
    monkeypatch.setattr(checkpoint, "_INTERVAL", -1)
    before_step(3, lambda: (ctrl_c(), ctrl_c()))
    assert train("out", *quick()).status == 1
    assert "Resuming after step 2 of" in train("out", *quick(), "--resume").err


def test_a_killed_run_resumes_in_another_process(train, tmp_path):
    flags = quick(epochs=30, optimizer="adam")
    command = ["train", tmp_path / "toy.csv", "--out", tmp_path / "broken", *flags]
    with subprocess.Popen(
        [sys.executable, "-m", "newtoncg", *command], stderr=subprocess.PIPE
    ) as run:
        next(line for line in run.stderr if line.startswith(b"Epoch 1"))
        run.kill()
    assert "Resuming" in train("broken", *flags, "--resume").err
    train("whole", *flags)
    assert same_weights(tmp_path / "broken", tmp_path / "whole")


def test_a_full_disk_leaves_the_last_checkpoint(train, before_step, tmp_path):
    resource = pytest.importorskip("resource")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    before_step(5, lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (4000, limits[1])))
    try:
        failed = train("broken", *quick())
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert failed.status == 1
    assert "--resume" in failed.err
    assert [path.name for path in (tmp_path / "broken").iterdir()] == [FILE_NAME]

    assert "Resuming after step 3 of" in train("broken", *quick(), "--resume").err
    train("whole", *quick())
    assert same_weights(tmp_path / "broken", tmp_path / "whole")


@pytest.mark.parametrize(
    ("name", "flags", "repeats_no", "unbroken_loss"),
    [
        (
            "v1/adam",
            quick(optimizer="adam", width=4, dropout=0, lr=0.05, max_length=256),
            "Epoch 1",
            0.1687041,
        ),
        ("v1/ngram", [], "C = 4:", 0.001788469),
        ("v2/solved", quick(width=4, dropout=0, epochs=5), "Epoch 4", 0.7302305),
        (
            "v2/unsolved",
            quick(model="transformer", width=12, dropout=0, epochs=16, batch_size=64),
            "Epoch 11",
            0.5699685,
        ),
    ],
)
def test_a_released_checkpoint_still_resumes(cli, tmp_path, name, flags, repeats_no, unbroken_loss):
    """The losses are those of unbroken runs, in the release that wrote the checkpoints.

    `NewtonCG` took other steps in those releases, so it has only to end about as low.
    """
    shutil.copy(FIXTURES / "checkpoints" / name / FILE_NAME, tmp_path)
    run = cli("train", FIXTURES / "data.csv", "--out", tmp_path, "--resume", "--json", *flags)
    assert repeats_no not in run.err
    loss, same_steps = run.json["validation"]["loss"], name in ("v1/adam", "v1/ngram")
    assert same_steps * 0.999 * unbroken_loss < loss < 1.001 * unbroken_loss


def test_a_checkpoint_of_an_earlier_step_rule_goes_on_from_its_weights(cli, tmp_path, monkeypatch):
    """No run repeats its last epoch, but the loss that it recorded before that must come back."""

    def last_losses(out):
        (tmp_path / out).mkdir()
        shutil.copy(FIXTURES / "checkpoints/v1/newton-cg" / FILE_NAME, tmp_path / out)
        flags = *quick(width=4, dropout=0, epochs=5), "--resume", "--json"
        run = cli("train", FIXTURES / "data.csv", "--out", tmp_path / out, *flags)
        assert "Resuming after step 12 of 15" in run.err
        return [epoch["validation"]["loss"] for epoch in run.json["history"][-2:]]

    recorded, trained = last_losses("trained")
    assert trained < 0.999 * recorded
    monkeypatch.setattr(loop, "take_step", lambda _, closure, *__: closure().item())
    assert last_losses("still") == pytest.approx([recorded, recorded], rel=1e-6)


def test_changes_are_refused_by_name(train, before_step, tmp_path):
    vectors = tmp_path / "vectors.txt"
    vectors.write_text("apple 1 0\niron 0 1\n")
    flags = quick(embeddings=vectors)
    before_step(1, ctrl_c)
    train("out", *flags)
    saved = (tmp_path / "out" / FILE_NAME).read_bytes()

    def refusal(*more):
        run = train("out", *flags, *more, "--resume")
        assert run.status == 2
        assert (tmp_path / "out" / FILE_NAME).read_bytes() == saved
        return run.err

    assert "--lr was not given and is now 0.5" in refusal("--lr", 0.5)
    vectors.write_text("apple 1 0\niron 1 1\n")
    assert "--embeddings changed" in refusal()
    write_rows(tmp_path / "toy.csv", toy_rows(44))
    assert "the training data changed" in refusal()


def test_an_unfinished_run_is_not_discarded_silently(train, before_step):
    before_step(1, ctrl_c)
    train("out", *quick())
    refused = train("out", *quick())
    assert refused.status == 2
    assert "--resume" in refused.err
    replaced = train("out", *quick(seed=1), "--overwrite")
    assert replaced.status == 0
    assert "warning: --overwrite replaces the unfinished run" in replaced.err


def test_a_finished_model_stays_until_its_replacement_is_done(train, before_step, tmp_path):
    train("out", *quick())
    shutil.copytree(tmp_path / "out", tmp_path / "copy")
    for flags in ([], ["--resume"]):
        refused = train("out", *quick(seed=1), *flags)
        assert refused.status == 2
        assert "--overwrite" in refused.err

    before_step(5, ctrl_c)
    train("out", *quick(seed=1), "--overwrite")
    assert same_weights(tmp_path / "out", tmp_path / "copy")
    assert train("out", *quick(seed=1), "--resume").status == 0
    assert not same_weights(tmp_path / "out", tmp_path / "copy")


def test_an_out_that_is_a_file_is_refused_before_training(train):
    refused = train("toy.csv/model", *quick())
    assert refused.status == 2
    assert "Training" not in refused.err


@pytest.mark.parametrize("flags", [[], ["--resume"], ["--overwrite"]])
def test_a_second_run_is_kept_out_of_the_folder(train, before_step, tmp_path, flags):
    second = []
    before_step(5, lambda: second.append(train("out", *flags)))
    assert train("out", *quick()).status == 0
    assert second[0].status == 2
    assert "Another command is writing" in second[0].err
    assert newtoncg.load(tmp_path / "out").scorer.kind == "neural"


def test_a_refused_run_leaves_no_folder(train, tmp_path):
    assert train("new/out", "--text-column", "absent").status == 2
    assert not (tmp_path / "new").exists()


def test_resuming_a_finished_run_reports_it(train, tmp_path):
    first = train("out", *quick(), "--resume", "--json")
    saved = (tmp_path / "out" / "model.json").read_bytes()
    again = train("out", *quick(), "--resume", "--json")
    assert again.json == first.json
    assert "has already finished" in again.err
    assert "Validation on" in train("out", *quick(), "--resume").out

    assert (
        "--literal-labels was False" in train("out", *quick(), "--resume", "--literal-labels").err
    )
    write_rows(tmp_path / "toy.csv", toy_rows(44))
    changed = train("out", *quick(), "--resume")
    assert (changed.status, "the training data changed" in changed.err) == (2, True)
    assert (tmp_path / "out" / "model.json").read_bytes() == saved


@pytest.mark.parametrize("flag", ["--resume", "--overwrite"])
def test_the_files_that_a_killed_save_left_are_removed(train, tmp_path, flag):
    train("out")
    expected = {path.name for path in (tmp_path / "out").iterdir()}
    for pattern in "weights-*", "tokenizer-*":  # The old model's, had the kill come at the switch.
        shutil.copy(*(FIXTURES / "models/v1/gru").glob(pattern), tmp_path / "out")
    (tmp_path / "out" / "weights-20240131.safetensors").write_text("the user's own")
    assert train("out", flag).status == 0
    left = {path.name for path in (tmp_path / "out").iterdir()}
    assert left == {*expected, "weights-20240131.safetensors"}


@pytest.mark.skipif(not Path("/proc/self/maps").exists(), reason="needs Linux's list of mappings")
def test_a_model_is_tuned_in_place_where_mapped_files_cannot_go(train, tmp_path, monkeypatch):
    """This emulates Windows, which neither deletes nor replaces a mapped file."""

    def unless_mapped(operation):
        def guarded(*paths, **options):
            if str(paths[-1]) in Path("/proc/self/maps").read_text():
                raise PermissionError(errno.EACCES, "Access is denied", str(paths[-1]))
            return operation(*paths, **options)

        return guarded

    train("out", *quick())
    (before,) = (tmp_path / "out").glob("weights-*")
    for name in "unlink", "replace":
        monkeypatch.setattr(Path, name, unless_mapped(getattr(Path, name)))
    assert train("out", "--init-from", tmp_path / "out", "--epochs", 1, "--overwrite").status == 0
    (after,) = (tmp_path / "out").glob("weights-*")
    assert after != before


@pytest.mark.parametrize("name", [".lock", "training-curves.csv", "training-curves.svg"])
def test_the_user_s_files_in_the_folder_stay(train, tmp_path, name):
    (tmp_path / "out").mkdir()
    (tmp_path / "out" / name).write_text("the user's own")
    for flags in quick(), quick(), []:
        assert train("out", *flags, "--overwrite").status == 0
        assert (tmp_path / "out" / name).read_text() == "the user's own"


def test_a_model_s_curves_go_with_it(train, tmp_path):
    curves, lengths = tmp_path / "out" / "training-curves.csv", []
    for epochs in 1, 2:
        train("out", *quick(epochs=epochs), "--overwrite")
        lengths.append(len(curves.read_text().splitlines()))
    assert lengths[1] == lengths[0] + 1
    train("out", "--overwrite")
    assert not curves.exists()


@pytest.mark.parametrize("limit", [100, 3000])
@pytest.mark.parametrize("flags", [[], ["--task", "language-model", "--epochs", 1]])
def test_a_file_that_is_too_large_is_named(train, flags, limit):
    resource = pytest.importorskip("resource")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limits[1]))
    try:
        failed = train("out", *flags)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert failed.status == 1
    assert re.search(
        r"error: (.*checkpoint.safetensors|a temporary file in .*): .*too large", failed.err
    )
