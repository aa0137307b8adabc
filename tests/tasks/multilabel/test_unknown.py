"""A blank or -1 beside 0 and 1 is unknown, and counts in no loss, threshold or score."""

import numpy as np
import pytest
import torch

import newtoncg
from newtoncg.data.options import NO_OPTIONS
from newtoncg.tasks.multilabel.objective import BinaryCrossEntropy
from newtoncg.tasks.multilabel.reading import read_label_sets
from newtoncg.tasks.multilabel.thresholds import fit_thresholds


def test_a_blank_is_unknown_only_in_a_column_with_zeros(cli, tmp_path):
    rows = ["1,0,x", ",1,", "0,-1,x", "1,1,", ",,"]
    lines = (f"Some words number {n},{row}\n" for n, row in enumerate(rows))
    (path := tmp_path / "a.csv").write_text("text,a,b,c\n" + "".join(lines))
    labels = read_label_sets(str(path), NO_OPTIONS).labels
    assert labels == [("a", "c"), ("b",), ("c",), ("a", "b"), ()]
    assert [sorted(row.unknown) for row in labels] == [[], ["a"], ["b"], [], ["a", "b"]]
    run = cli("inspect", path, "--json")
    assert (run.json["task"], run.json["unknown_marks"]) == ("multilabel", 4)
    assert "4 marks are blank or -1" in run.err


def test_an_unknown_mark_has_no_gradient():
    scores = torch.zeros(2, 2, requires_grad=True)
    targets = torch.tensor([[1, -1], [0, 1]], dtype=torch.int8)
    BinaryCrossEntropy(torch.ones(2)).loss(scores, targets).backward()
    assert scores.grad.tolist() == [[-0.25, 0], [0.25, -0.25]]


def test_unknown_rows_move_no_threshold():
    rng = np.random.default_rng(0)
    scores = rng.normal(0, 2, (200, 2))
    truth = (scores + rng.normal(0, 1, scores.shape) > 0).astype(np.int8)
    more = np.vstack([scores, scores + 1]), np.vstack([truth, np.full_like(truth, -1)])
    assert fit_thresholds(*more) == fit_thresholds(scores, truth)


@pytest.mark.usefixtures("no_pictures")
@pytest.mark.parametrize("model", [[], ["--model", "gru", "--width", 16, "--epochs", 40]])
def test_most_rows_of_a_label_may_be_unknown(cli, tmp_path, model):
    """Were the blanks zeros, `late` would have its label in a quarter of its rows."""
    lines = ["text,bill,ship,other"]
    for n in range(96):
        bill, ship = n % 2, n // 2 % 2
        text = f"note {n} {'charged' if bill else 'fine'} {'late' if ship else 'punctual'}"
        lines.append(f"{text},{bill},{'' if ship and n // 4 % 4 else ship},{1 - bill}")
    (data := tmp_path / "a.csv").write_text("\n".join(lines))
    out = tmp_path / "model"
    assert cli("train", data, *model, "--out", out).status == 0
    trained = newtoncg.load(out)
    assert trained.predict_proba(["note fine late"])[0, trained.labels.index("ship")] > 0.6
    scores = cli("evaluate", out, data, "--json").json
    assert (scores["micro_f1"], scores["exact_match"], scores["mistakes"]) == (1, 1, [])
    assert scores["classes"]["ship"]["rows"] == 12


@pytest.mark.parametrize("unknown", ["null", "-1", "NaN"])
def test_a_row_of_marks_may_have_unknown_ones(cli, tmp_path, unknown):
    rows = [f"1, {unknown}, 1", f"{unknown}, 0, 1", f"0, 1, {unknown}"]
    lines = (f'{{"text": "Some words {n}", "labels": [{row}]}}\n' for n, row in enumerate(rows))
    (path := tmp_path / "a.jsonl").write_text("".join(lines))
    labels = read_label_sets(str(path), NO_OPTIONS).labels
    assert labels == [("0", "2"), ("2",), ("1",)]
    assert [row.unknown for row in labels] == [["1"], ["0"], []]
    assert cli("inspect", path, "--json").json["task"] == "multilabel"


def test_two_columns_of_marks_draw_the_flag_that_reads_them(cli, tmp_path):
    rows = (f"Some words number {n},{row}\n" for n, row in enumerate(["1,1", "0,", "1,0", "0,0"]))
    (path := tmp_path / "a.csv").write_text("text,a,b\n" + "".join(rows))
    assert "add --task multilabel" in cli("inspect", path).err
    path.write_text(path.read_text().replace(",\n", ",?\n"))
    assert cli("inspect", path, "--task", "multilabel", "--json").json["unknown_marks"] == 1
