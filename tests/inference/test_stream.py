from queue import Empty, Queue

import pytest

from newtoncg.errors import InputError
from newtoncg.inference.stream import full_batches, ready_batches


@pytest.mark.parametrize("batches", [full_batches, ready_batches])
@pytest.mark.parametrize("count", [0, 1, 8, 1001])
def test_every_item_comes_once_and_in_order(batches, count):
    result = list(batches(range(count), 8))
    assert [item for batch in result for item in batch] == list(range(count))
    assert all(1 <= len(batch) <= 8 for batch in result)


def test_an_item_does_not_wait_for_the_next():
    arrivals = Queue()
    batches = ready_batches(iter(lambda: arrivals.get(timeout=30), None), 8)
    for item in "abc":
        arrivals.put(item)
        assert next(batches) == [item]
    arrivals.put(None)
    assert list(batches) == []


def test_reading_stays_a_bounded_way_ahead():
    items = iter(range(5000))
    answered = 0
    for batch in ready_batches(items, 8):
        answered += len(batch)
        assert 5000 - items.__length_hint__() <= answered + 9


def test_items_before_an_error_are_delivered():
    def items():
        yield from "abc"
        raise InputError("line 4")

    delivered = []
    with pytest.raises(InputError, match="line 4"):
        delivered.extend(item for batch in ready_batches(items(), 8) for item in batch)
    assert delivered == ["a", "b", "c"]


def test_no_wait_is_endless_since_windows_could_not_interrupt_it(monkeypatch):
    arrivals, timeouts = Queue(), []

    class Watched(Queue):
        def get(self, block=True, timeout=None):
            timeouts.append(timeout)
            if len(timeouts) == 1:
                raise Empty
            arrivals.put(None)
            return super().get(block, timeout)

    monkeypatch.setattr("newtoncg.inference.stream.Queue", Watched)
    arrivals.put("a")
    assert list(ready_batches(iter(arrivals.get, None), 8)) == [["a"]]
    assert all(timeout and timeout <= 1 for timeout in timeouts)
