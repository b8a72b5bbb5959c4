"""Works through more items than memory or one statement would hold."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import islice
from typing import TypeVar

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")

THREADS = min(8, max(2, os.cpu_count() or 1))


def batches(items: Iterable[Item], size: int = 500) -> Iterator[list[Item]]:
    rest = iter(items)
    while batch := list(islice(rest, size)):
        yield batch


def in_parallel(work: Callable[[Item], Outcome], items: Iterable[Item]) -> Iterator[tuple[Item, Outcome]]:
    """In order, and only a little ahead of the caller. Reading and hashing let go of the interpreter."""
    ahead: deque[Future[list[tuple[Item, Outcome]]]] = deque()
    pool = ThreadPoolExecutor(THREADS)
    try:
        for batch in batches(items, 8):
            ahead.append(pool.submit(lambda some: [(item, work(item)) for item in some], batch))
            if len(ahead) > 2 * THREADS:
                yield from ahead.popleft().result()
        while ahead:
            yield from ahead.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)
