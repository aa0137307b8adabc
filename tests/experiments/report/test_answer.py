import pytest

from newtoncg.experiments.report.answer import summarize
from newtoncg.experiments.report.entries import Entry
from tests.experiments.made import result, tuned, untuned

WRECK = Entry("sgd", [result(diverged=True)])


def answer(entries):
    return summarize(entries).answer


def test_the_sentence_gives_winner_time_search_and_spread():
    assert answer([tuned(0.40, 0.42), untuned(0.30, 0.31)]) == (
        "newton-cg reached the best validation loss, 0.3050 (mean of 2 seeds), in 20.0 s with no "
        "rate search; adam came next with 0.4100 in 30.0 s plus 40.0 s of rate search, and the "
        "lead of 0.1050 exceeds the spread between seeds, 0.0200."
    )


@pytest.mark.parametrize(
    ("entries", "start", "end"),
    [
        (
            [untuned(0.3, 0.5), tuned(0.38, 0.39)],
            "adam",
            "is within the spread between seeds, 0.2000.",
        ),
        (
            [untuned(0.3), tuned(0.4)],
            "newton-cg",
            "whether the lead of 0.1000 is more than chance (see --seeds).",
        ),
        ([untuned(0.3), tuned(0.3)], "newton-cg", "which is a tie."),
        ([untuned(0.3)], "newton-cg", "but it had no rival."),
        ([WRECK, untuned(0.3)], "newton-cg", "every other optimizer diverged."),
        ([WRECK, Entry("adam", [result(0.5, diverged=True)])], "Every run diverged", "no winner."),
        ([Entry("sgd", [result(0.5), result(diverged=True)])], "Every optimizer", "no winner."),
    ],
)
def test_the_sentence_claims_no_more_than_the_runs_show(entries, start, end):
    assert answer(entries).startswith(start)
    assert answer(entries).endswith(end)


def test_a_winner_that_diverged_later_is_not_passed_off_as_stable():
    entries = [Entry("sgd", [result(0.1, diverged=True)]), untuned(0.3)]
    assert "(and then diverged in 1 of 1 runs); newton-cg came next" in answer(entries)


def test_the_table_ranks_and_leaves_out_empty_columns():
    header, rows = summarize([WRECK, tuned(0.4), untuned(0.3)]).table()
    assert "Spread" not in header
    assert [dict(zip(header, row, strict=True))["Search (s)"] for row in rows] == ["", "40.0", ""]
    assert rows[0] == ["newton-cg", "0.3000", "80.0%", "2.0", "20.0", "", "1", ""]
    assert rows[2] == ["sgd", "", "", "", "", "", "0.001", "1 of 1"]


def test_a_best_rate_at_the_edge_is_pointed_out():
    search = [result(0.5, lr=0.1), result(0.4, lr=1)]
    (caveat,) = summarize([tuned(0.3), untuned(0.3), Entry("sgd", search[1:], search)]).remarks
    assert caveat.startswith("sgd did best at the edge")


def test_runs_that_only_overfit_after_their_first_quarter_are_pointed_out():
    early = Entry("adam", [result(0.6, 0.5, *[0.7] * 6)])
    (caveat,) = summarize([early, WRECK]).remarks
    assert "after epoch 2 of 8. A run of --epochs 4" in caveat
    assert not summarize([early, Entry("sgd", [result(0.9, 0.8, 0.7, *[0.8] * 5)])]).remarks
