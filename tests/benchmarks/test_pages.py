"""The manual's generated tables against the stored results."""

from benchmarks import pages
from benchmarks.race.page import write as speed_page
from benchmarks.study import page as study_page


def test_the_speed_page_and_the_readmes_show_the_stored_results():
    assert speed_page.read_boards(speed_page.RESULTS)
    blocks = speed_page.blocks()
    for page in speed_page.PAGE, *speed_page.READMES:
        text = page.read_text("utf-8")
        assert pages.filled(text, blocks) == text, "run python -m benchmarks.race.page"


def test_the_study_page_shows_every_experiment_as_stored():
    sections, text = study_page.read_sections(), study_page.PAGE.read_text("utf-8")
    assert [len(seeds) for seeds in sections.values()] == [3] * 4 + [1] * 6
    filled = pages.filled(text, study_page.tables(sections))
    assert filled == text, "run python -m benchmarks.study.page"
