import json
from dataclasses import replace

import pytest

from newtoncg.errors import InputError
from newtoncg.experiments.records import Run, Stage
from newtoncg.experiments.results import Experiment
from tests.planted import Bowl

RUN = Run(
    optimizer="adam",
    options={"betas": (0.5, 0.9), "eps": 1e-6},
    epochs=1,
    batch_size=2,
    before=(Stage(optimizer="classic", epochs=0.2),),
)


def test_a_finished_run_is_read_and_not_repeated(tmp_path):
    first = Experiment(tmp_path / "results.json", {"--model": ("a", 1)}, Bowl).result(RUN)
    again = Experiment(tmp_path / "results.json", {"--model": ("a", 1)}, make_task=None)
    respelled = replace(RUN, epochs=1.0, options={"eps": 1e-6, "betas": [0.5, 0.9]})
    assert again.result(RUN) == replace(first, run=respelled) == again.result(respelled)
    assert again.finished(replace(RUN, seed=1)) is None


def test_a_diverged_run_is_stored_as_strict_json(tmp_path):
    path = tmp_path / "results.json"
    Experiment(path, {}, Bowl).result(Run(optimizer="sgd", lr=1e200, epochs=1, batch_size=2))
    (result,) = json.loads(path.read_text(), parse_constant=pytest.fail)["results"]
    assert result["diverged"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('{"version": 1, "about": {"--width": 8}, "results": []}', "--width was 8 and is now 16"),
        ('{"version": 2}', "version 2, is too new"),
        ('{"version": 1, "about": {}, "results": [{"run"', "damaged"),
        ('{"version": 1, "about": {}, "results": [{"run": {}}]}', "damaged"),
        ("[1, 2]", "something else"),
    ],
)
def test_another_file_is_refused_and_kept(tmp_path, content, message):
    path = tmp_path / "results.json"
    path.write_text(content)
    with pytest.raises(InputError, match=message):
        Experiment(path, {"--width": 16}, Bowl)
    assert path.read_text() == content
