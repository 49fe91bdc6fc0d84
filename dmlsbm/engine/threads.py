"""The threads of this process, which is the user's or a Dask worker's."""

import os
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager
from functools import cache
from typing import Any, TypeVar

from threadpoolctl import ThreadpoolController

Item = TypeVar("Item")
Result = TypeVar("Result")


def thread_count() -> int:
    """Dask's `num_workers` setting, else the cores that this process may use."""
    import dask.config
    from dask.system import CPU_COUNT

    return int(dask.config.get("num_workers", None) or CPU_COUNT)


@cache
def _pool(threads: int, process: int) -> ThreadPoolExecutor:
    return ThreadPoolExecutor(threads, "dmlsbm")


def thread_map(
    function: Callable[[Item], Result], items: Iterable[Item], threads: int | None = None
) -> list[Result]:
    """`function` of each item, side by side. `function` must not call `thread_map` in turn."""
    items = list(items)
    if len(items) < 2 or (threads := threads or thread_count()) == 1:
        return [function(item) for item in items]
    # Keyed by process, since a forked child inherits the pool but not its threads.
    return list(_pool(threads, os.getpid()).map(function, items))


_libraries = cache(ThreadpoolController)


def single_threaded_blas() -> AbstractContextManager[Any]:
    """BLAS threads spin after each call, and would take the cores from our own."""
    return _libraries().limit(limits=1, user_api="blas")
