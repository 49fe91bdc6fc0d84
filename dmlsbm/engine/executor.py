"""Where tasks run. The rest of the package cannot tell threads from a cluster."""

import sys
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Protocol

from dmlsbm.engine.threads import thread_count, thread_map

# A task's result where it was computed: the value itself on threads, a future on a cluster.
Handle = Any


class Worker(NamedTuple):
    address: str
    threads: int


class Executor(Protocol):
    is_cluster: bool

    def workers(self) -> list[Worker]:
        """The workers alive now, in a stable order. Waits until there is one."""

    def memory_limit(self) -> int:
        """The bytes that the smallest worker may use."""

    def map(
        self,
        name: str,
        function: Callable[..., Any],
        calls: Sequence[tuple[Any, ...]],
        places: Sequence[int] | None = None,
    ) -> list[Handle]:
        """Run `function(*call)` for each call, preferably on worker `places[i]` (default: i).

        Handles among the arguments, or in lists among them, arrive as values. A task may run
        twice, so it must not change its arguments.
        """

    def put(self, value: Any, place: int = 0) -> Handle:
        """Send `value` once; workers then get it from each other."""

    def compute(self, delayed: Sequence[Any]) -> list[Handle]:
        """Compute Dask objects, and leave the results where they are."""

    def gather(self, handles: Sequence[Handle]) -> list[Any]:
        """The values, in this process."""

    def broadcast(self, function: Callable[..., None], *args: Any) -> None:
        """Call `function` in every worker process, as far as they can be reached."""


class Threads:
    """This process as a cluster of one worker."""

    is_cluster = False

    def __init__(self) -> None:
        self._threads = thread_count()

    def workers(self) -> list[Worker]:
        return [Worker("this process", self._threads)]

    def memory_limit(self) -> int:
        import dask.config
        from dask.utils import parse_bytes

        if limit := dask.config.get("dmlsbm.memory-limit", None):
            return parse_bytes(limit)
        from distributed.system import MEMORY_LIMIT  # knows of cgroups and ulimit

        return MEMORY_LIMIT

    def map(
        self,
        name: str,
        function: Callable[..., Any],
        calls: Sequence[tuple[Any, ...]],
        places: Sequence[int] | None = None,
    ) -> list[Handle]:
        return thread_map(lambda call: function(*call), calls, self._threads)

    def put(self, value: Any, place: int = 0) -> Handle:
        return value

    def compute(self, delayed: Sequence[Any]) -> list[Handle]:
        import dask

        return list(dask.compute(*delayed, scheduler="threads"))

    def gather(self, handles: Sequence[Handle]) -> list[Any]:
        return list(handles)

    def broadcast(self, function: Callable[..., None], *args: Any) -> None:
        function(*args)


def current_executor() -> Executor:
    """The active `distributed.Client` if there is one, else this process's threads."""
    if "distributed" in sys.modules:  # otherwise no client exists, and importing it is slow
        from dmlsbm.engine.cluster import active_cluster

        return active_cluster() or Threads()
    return Threads()
