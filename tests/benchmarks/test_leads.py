"""How misses enter the benchmark's leads."""

from math import inf

import pytest

from benchmarks.race.page import leads


@pytest.mark.parametrize(
    ("ours", "rival", "text"),
    [
        ((5, 10, 90), (20,), "2.00×"),
        ((5, 10, inf), (20,), "2.00×"),
        ((5, inf, inf), (20,), "miss"),
        ((10,), (15, inf, inf), "only ours"),
        ((inf,), (inf,), "miss"),
    ],
)
def test_a_lead_compares_median_seeds(ours, rival, text):
    assert leads.text(leads.lead(ours, rival)) == text


def test_a_miss_ranks_last_and_is_never_left_out():
    assert leads.outline([3, 0, inf, 0.5]) == "2 of 4; median 0.50×, worst miss"
    assert leads.outline([3, None]) == ""
