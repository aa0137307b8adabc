import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from newtoncg.data.text.batches import shuffled_batches


@given(st.lists(st.integers(1, 300), min_size=5), st.integers(1, 5))
def test_every_row_comes_once_in_batches_of_one_size(lengths, count):
    batches = shuffled_batches(np.array(lengths), count, np.random.default_rng(0))
    assert sorted(np.concatenate(batches)) == list(range(len(lengths)))
    assert len(batches) == count
    assert max(map(len, batches)) - min(map(len, batches)) <= 1


def test_batches_need_little_padding_yet_change_between_epochs():
    random = np.random.default_rng(0)
    lengths = random.integers(1, 257, 6400)
    first, second = (shuffled_batches(lengths, 100, random) for _ in range(2))
    assert sum(len(batch) * lengths[batch].max() for batch in first) < 1.1 * lengths.sum()
    assert len({frozenset(batch) for batch in first + second}) > 190
