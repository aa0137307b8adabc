"""The benchmark's driver on a tiny planted workload."""

import numpy as np
import torch


class Signs:
    """Tell the sign of a point's first coordinate."""

    def __init__(self, seed, label_smoothing=None):
        torch.manual_seed(seed)
        self.model, self.points = torch.nn.Linear(4, 2), torch.randn(64, 4)
        self.lengths = np.ones(64)

    def loss(self, rows):
        points = self.points[rows]
        return torch.nn.functional.cross_entropy(self.model(points), (points[:, 0] > 0).long())

    def validate(self):
        return {"loss": self.loss(np.arange(64)).item(), "accuracy": 0.0}


def test_a_race_is_stored_retimed_tabulated_and_forgotten(script, tmp_path):
    tracks, scores, path = script("race_track"), script("race_scores"), tmp_path / "signs.json"
    workload = script("workloads").Workload("Signs", Signs, examples=128, batch_sizes=(16, 8))
    events = ("adamw", "newton-cg", "adamw:constant", "newton-cg:constant")
    form = tracks.Form(share=1, seeds=1, batch_sizes=1, points=2, events=events)
    script("race").run_workload(tracks.Track(workload, form, path, "cpu", ""), events, again=True)

    (board,) = scores.read_boards(tmp_path)
    adamw = board.scores["adamw"]
    assert (*board.scores, *board.unscheduled) == events
    assert adamw.reached
    assert adamw.seconds == adamw.timing["seconds"]
    assert adamw.timing["step"] == 1
    assert 4 * 40 < 1e6 * adamw.timing["megabytes"] < 4000  # Weights, gradient and two moments.
    assert "| signs |" in script("race_tables").tables([board])["summary"]

    script("race_files").forget(path, ["newton-cg"])
    (board,) = scores.read_boards(tmp_path)
    assert board.scores == {"adamw": adamw}


def test_a_mean_of_leads_says_when_it_is_a_bound_or_leaves_workloads_out(script):
    mean = script("race_tables").geometric_mean
    assert mean([(2, False), (8, False)]) == "4.00×"
    assert mean([(2, False), (8, True), None]) == "over 4.00× on 2 of 3"
