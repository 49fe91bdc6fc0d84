"""The threads of this process, which is the user's or a Dask worker's."""

import os
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager
from functools import cache
from itertools import pairwise
from typing import Any

import numpy as np
from threadpoolctl import ThreadpoolController

WORTH_THREADS = 2**17  # steps of a compiled loop, against the time to wake a thread


def thread_count() -> int:
    """Dask's `num_workers` setting, else the cores that this process may use."""
    import dask.config
    from dask.system import CPU_COUNT

    return int(dask.config.get("num_workers", None) or CPU_COUNT)


@cache
def _pool(threads: int, process: int) -> ThreadPoolExecutor:
    return ThreadPoolExecutor(threads, "dmlsbm")


def thread_map[Item, Result](
    function: Callable[[Item], Result], items: Iterable[Item], threads: int | None = None
) -> list[Result]:
    """`function` of each item, side by side. `function` must not call `thread_map` in turn."""
    items = list(items)
    if len(items) < 2 or (threads := threads or thread_count()) == 1:
        return [function(item) for item in items]
    # Keyed by process, since a forked child inherits the pool but not its threads.
    return list(_pool(threads, os.getpid()).map(function, items))


def split_evenly(costs: np.ndarray, count: int) -> list[range]:
    """`count` consecutive runs of items, of about equal cost."""
    middles = np.cumsum(costs) - costs / 2
    goals = np.arange(1, count + 1) * (costs.sum() / count)
    return [range(*ends) for ends in pairwise([0, *np.searchsorted(middles, goals).tolist()])]


def thread_ranges[Result](
    function: Callable[[int, int], Result], costs: np.ndarray
) -> list[Result]:
    """`function(first, end)` for runs of the items, which take so many steps each."""
    if (parts := int(costs.sum() / WORTH_THREADS)) < 2 or (threads := thread_count()) == 1:
        return [function(0, costs.size)]
    starts = sorted({run.start for run in split_evenly(costs, min(parts, 4 * threads))})
    return thread_map(lambda ends: function(*ends), pairwise([*starts, costs.size]), threads)


def concatenated(parts: Sequence[Sequence[np.ndarray]]) -> list[np.ndarray]:
    """The first arrays of all parts joined, then the second ones, and so on."""
    if len(parts) == 1:
        return list(parts[0])
    columns = list(zip(*parts, strict=True))
    size = sum(array.size for column in columns for array in column)
    return thread_map(np.concatenate, columns, None if size > 4 * WORTH_THREADS else 1)


_libraries = cache(ThreadpoolController)


def single_threaded_blas() -> AbstractContextManager[Any]:
    """BLAS threads spin after each call, and would take the cores from our own."""
    return _libraries().limit(limits=1, user_api="blas")
