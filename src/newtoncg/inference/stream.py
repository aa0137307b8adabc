"""Batching a stream without making early items wait for later ones."""

import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice
from queue import Empty, Queue
from threading import Thread
from typing import TypeVar

T = TypeVar("T")


def full_batches(items: Iterable[T], size: int) -> Iterator[list[T]]:
    """Yield `size` items at a time, for input that is all there."""
    items = iter(items)
    while batch := list(islice(items, size)):
        yield batch


def ready_batches(items: Iterable[T], size: int) -> Iterator[list[T]]:
    """Yield the items that have arrived, up to `size`, as soon as there is one.

    A thread does the waiting, and stays at most one batch ahead. So a fast pipe gets the speed of
    batches, and a slow one gets each answer before its next line.
    """
    queue: Queue[T | Exception] = Queue(size)

    def read(_held: object) -> None:
        try:
            for item in items:
                queue.put(item)
            queue.put(StopIteration())
        except Exception as error:
            queue.put(error)

    # Python aborts if, on its way out, it closes a standard input on which a thread waits.
    # It leaves open one that the thread holds.
    Thread(target=read, args=[sys.stdin], daemon=True).start()
    batch: list[T] = []
    while not isinstance(item := _next_in(queue), Exception):
        batch.append(item)
        if len(batch) == size or queue.empty():
            yield batch
            batch = []
    if batch:
        yield batch
    if not isinstance(item, StopIteration):
        raise item


def _next_in(queue: Queue[T]) -> T:
    """Wait in short spells, because on Windows Ctrl-C does not interrupt a wait."""
    while True:
        with suppress(Empty):
            return queue.get(timeout=0.2)
