"""No file gives a traceback. `fuzz.py` says how to try more of them."""

from tests.data.fuzz import try_seed


def test_every_file_is_read_or_refused(tmp_path):
    readers = [try_seed(seed, tmp_path) for seed in range(100)]
    assert sum(count > 2 for count in readers) > 30  # Many get past the parsers.
