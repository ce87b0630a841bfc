"""Order-preserving parallel map over an iterator."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import islice


def count_usable_cpus() -> int:
    return os.process_cpu_count() or 1


def map_in_threads[Item, Result](
    function: Callable[[Item], Result], items: Iterable[Item], worker_count: int
) -> Iterator[Result]:
    """Yield results in order, with bounded prefetching of `items`. The first item starts no thread.

    Unlike `Executor.map(buffersize=...)`, this yields the pending results before raising an error from
    `items`, and still works after the main thread has ended.
    """
    items = iter(items)
    yield from map(function, islice(items, 1))
    pending_results: deque[Callable[[], Result]] = deque()
    with ThreadPoolExecutor(worker_count) as pool:
        while True:
            try:
                item = next(items)
            except Exception as error:
                yield from (get_result() for get_result in pending_results)
                if isinstance(error, StopIteration):
                    return
                raise
            try:
                pending_results.append(pool.submit(function, item).result)
            except RuntimeError:  # The pool rejects tasks after the main thread has exited.
                pending_results.append(partial(function, item))
            if len(pending_results) > 2 * worker_count:
                yield pending_results.popleft()()
