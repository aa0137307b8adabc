"""The manual's generated tables against the stored results."""


def test_the_speed_page_and_the_readme_show_the_stored_results(script):
    page = script("race_page")
    assert page.read_boards(page.RESULTS)
    blocks = page.blocks()
    for text in (page.PAGE.read_text("utf-8"), page.README.read_text("utf-8")):
        assert script("pages").filled(text, blocks) == text, "run benchmarks/race_page.py"


def test_the_study_page_shows_every_experiment_as_stored(script):
    page = script("study_page")
    sections, text = page.read_sections(), page.PAGE.read_text("utf-8")
    assert [len(seeds) for seeds in sections.values()] == [3] * 4 + [1] * 6
    filled = script("pages").filled(text, page.tables(sections))
    assert filled == text, "run benchmarks/study_page.py"
