"""The manual's generated tables against the stored results."""

import pytest

from benchmarks import pages
from benchmarks.race import page as race_page
from benchmarks.race.standings import read_boards
from benchmarks.race.workloads.catalogue import WORKLOADS
from benchmarks.study import page as study_page
from benchmarks.tasks import page as tasks_page


@pytest.mark.parametrize(
    ("module", "page"),
    [*((race_page, page) for page in race_page.PAGES), (tasks_page, tasks_page.PAGE)],
)
def test_a_page_shows_the_stored_results(module, page):
    text = page.read_text("utf-8")
    assert "<!-- end -->" in text
    assert pages.filled(text, module.blocks()) == text, f"see {module.__name__}"


def test_every_workload_has_been_raced_against_adamw():
    boards = read_boards(pages.RESULTS / "race", WORKLOADS)
    assert [board.name for board in boards if board.lead("adamw")] == list(WORKLOADS)
    for board in boards:
        about, own = board.store.about, board.workload
        assert (about["steps"], about["batch"]) == (own.steps, own.batch)


def test_the_study_page_shows_every_experiment_as_stored():
    sections, text = study_page.read_sections(), study_page.PAGE.read_text("utf-8")
    assert [len(seeds) for seeds in sections.values()] == [3] * 4 + [1] * 6
    filled = pages.filled(text, study_page.tables(sections))
    assert filled == text, "run python -m benchmarks.study.page"
