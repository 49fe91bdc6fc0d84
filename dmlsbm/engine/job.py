"""Passes over a network's blocks: blocks stay put, and each worker gets one task a pass."""

import uuid
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial, reduce
from itertools import chain
from typing import Any, Self

import numpy as np

from dmlsbm.blocks.contents import Blocks, BlockSource
from dmlsbm.engine import cache, progress
from dmlsbm.engine.executor import Executor, Handle, Threads, current_executor
from dmlsbm.engine.threads import split_evenly, thread_map
from dmlsbm.kernels.layout import Block

Transform = Callable[[Block], Block]


def executor_for(blocks: Blocks) -> Executor:
    """For light work: blocks already in this process are not worth sending to a cluster."""
    return Threads() if blocks.held else current_executor()


@dataclass
class Share:
    """One worker's blocks in one pass, divided among its threads."""

    job: str
    view: int  # names the transform, in the cache
    runs: list[range]  # block numbers, a run a thread; fixed, so that sums repeat exactly
    transform: Transform | None
    cache_bytes: int
    sources: Sequence[BlockSource] = ()

    def on_threads[Result](self, work: Callable[[Iterator[Block]], Result]) -> list[Result]:
        """Call `work` on each thread with that thread's blocks."""
        return thread_map(lambda run: work(map(self._block, run)), self.runs, len(self.runs))

    def _block(self, number: int) -> Block:
        source = self.sources[number - self.runs[0].start]
        if isinstance(source, Block) and self.transform is None:
            return source
        load = partial(load_block, source, self.transform)
        return cache.CACHE.fetch((self.job, self.view, number), load, self.cache_bytes)


def load_block(source: BlockSource, transform: Transform | None = None) -> Block:
    block = source if isinstance(source, Block) else source()
    return transform(block) if transform else block


class Job:
    """A network's blocks, ready for passes. Use it in a `with`, which frees the workers' caches.

    `cache_bytes` caps what each worker keeps of blocks that it had to load or transform.
    """

    def __init__(
        self, blocks: Blocks, *, cache_bytes: int = 0, executor: Executor | None = None
    ) -> None:
        self.blocks = blocks
        self.executor = executor or current_executor()
        self.cache_bytes = cache_bytes
        self.max_threads: int | None = None
        self.passes = 0
        self.places: list[int] = []  # the workers that took part in the last pass
        self._name = uuid.uuid4().hex
        self._views: dict[Transform | None, int] = {}
        self._costs = blocks.entries + np.diff(blocks.bounds).astype(float)
        self._runs: list[range] = []
        self._sent: dict[int, Handle] = {}

    @classmethod
    def light(cls, blocks: Blocks) -> Self:
        return cls(blocks, executor=executor_for(blocks))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self._forget()

    def localise(self) -> None:
        """Called before a pass with labels. See `LocalisingJob`; other jobs stay where they are."""

    def run(
        self, name: str, task: Callable[..., Any], *args: Any, transform: Transform | None = None
    ) -> list[Handle]:
        """One pass: `task(share, *args)` on each worker. The results stay there, in node order.

        The task sees `transform` of each block.
        """
        threads = [min(w.threads, self.max_threads or w.threads) for w in self.executor.workers()]
        if len(self._runs) != sum(threads):
            self._runs = split_evenly(self._costs, sum(threads))
        runs, view = iter(self._runs), self._views.setdefault(transform, len(self._views))
        calls, self.places = [], []
        for place, count in enumerate(threads):
            own = [run for run in (next(runs) for _ in range(count)) if run]
            if own:
                share = Share(self._name, view, own, transform, self.cache_bytes)
                sources = [self._source(number, place) for number in chain(*own)]
                calls.append((task, share, sources, *args))
                self.places.append(place)
        handles = self.executor.map(name, _run_share, calls, self.places)
        self.passes += 1
        progress.advance()
        return handles

    def map[Result](
        self,
        name: str,
        function: Callable[..., Result],
        *args: Any,
        transform: Transform | None = None,
    ) -> list[Result]:
        """`function(block, *args)` for each block, brought to this process in node order."""
        shares = self.run(name, _map_share, function, *args, transform=transform)
        return list(chain(*self.executor.gather(shares)))

    def sum[Result](self, name: str, function: Callable[..., Result], *args: Any) -> Result:
        """The sum of `function(block, *args)` over the blocks, added up on the workers."""
        return total(self.executor.gather(self.run(name, _sum_share, function, *args)))

    def _source(self, number: int, place: int) -> Handle:
        source = self.blocks.sources[number]
        if not isinstance(source, Block):
            return source
        if number not in self._sent:
            self._sent[number] = self.executor.put(source, place)
        return self._sent[number]

    def _forget(self) -> None:
        if self.cache_bytes and self.passes:
            self.executor.broadcast(cache.forget, self._name)


def load_all(blocks: Blocks, executor: Executor) -> Blocks:
    """`blocks` in this process's memory."""
    with Job(blocks, executor=executor) as job:
        return Blocks.in_memory(job.map("load", load_block), blocks.n_layers, blocks.directed)


def _run_share[Result](
    task: Callable[..., Result], share: Share, sources: list[BlockSource], *args: Any
) -> Result:
    # Sources travel beside the share, since Dask finds futures only in plain containers.
    share.sources = sources
    if share.transform or not isinstance(sources[0], Block):  # the cache holds one view of a job
        numbers = range(share.runs[0].start, share.runs[-1].stop)
        cache.CACHE.forget(share.job, share.view, numbers)
    return task(share, *args)


def _map_share[Result](share: Share, function: Callable[..., Result], *args: Any) -> list[Result]:
    return list(chain(*share.on_threads(lambda run: [function(block, *args) for block in run])))


def _sum_share[Result](share: Share, function: Callable[..., Result], *args: Any) -> Result:
    return total(share.on_threads(lambda run: total(function(block, *args) for block in run)))


def total(terms: Any) -> Any:
    """Like `sum`, but a single term is not copied."""
    return reduce(lambda left, right: left + right, terms)
