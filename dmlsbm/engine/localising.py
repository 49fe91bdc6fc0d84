"""Small networks are fitted in the client process, once they prove to need many passes.

A pass on a cluster waits some 50 ms for the scheduler, longer than a whole pass over a small
network takes in one process. An easy fit makes too few to matter; a search makes hundreds.
"""

from collections.abc import Callable, Sequence
from typing import Any
from weakref import WeakKeyDictionary

import dask.config
from distributed import Future

from dmlsbm.blocks.contents import Blocks
from dmlsbm.engine.executor import Executor, Handle, Threads
from dmlsbm.engine.job import Job, load_all
from dmlsbm.engine.memory import Plan

_FEW_PASSES = 12
_MOST_ENTRIES, _MOST_NODES = 2**23, 2**17  # a few hundred MB in all


def is_small(blocks: Blocks) -> bool:
    most = int(dask.config.get("dmlsbm.client-entries", _MOST_ENTRIES))
    return blocks.entries.sum() <= most and blocks.n_nodes <= _MOST_NODES


class LocalisingJob(Job):
    executor: Any

    def __init__(self, blocks: Blocks, cluster: Executor, local_plan: Plan) -> None:
        super().__init__(blocks, executor=cluster)
        self.executor, self._local_plan = _Switch(cluster), local_plan

    def localise(self) -> None:
        cluster = self.executor.current
        if not cluster.is_cluster or self.passes < _FEW_PASSES:
            return
        if not self.blocks.held:  # the workers may alone be able to reach the store
            self.blocks = load_all(self.blocks, cluster)
        self._forget()
        self._sent.clear()
        self.executor.current = _Local(cluster)
        self.cache_bytes, self.max_threads = self._local_plan.cache_bytes, self._local_plan.threads


class _Switch:
    """Stands for an executor, so that the job and its tall matrices change theirs together."""

    def __init__(self, current: Executor) -> None:
        self.current = current

    def __getattr__(self, name: str) -> Any:
        return getattr(self.current, name)


class _Local(Threads):
    """Threads that fetch what the cluster computed earlier, once and when it is needed."""

    def __init__(self, cluster: Executor) -> None:
        super().__init__()
        self._cluster = cluster
        self._fetched: WeakKeyDictionary[Future[Any], Any] = WeakKeyDictionary()

    def map(
        self, name: str, function: Callable[..., Any], calls: Any, places: Any = None
    ) -> list[Handle]:
        return super().map(name, function, self._here(list(calls)))

    def gather(self, handles: Sequence[Handle]) -> list[Any]:
        return self._here(list(handles))

    def _here(self, value: Any) -> Any:
        if type(value) in (list, tuple):
            return type(value)(map(self._here, value))
        if not isinstance(value, Future):
            return value
        if value not in self._fetched:
            (self._fetched[value],) = self._cluster.gather([value])
        return self._fetched[value]
