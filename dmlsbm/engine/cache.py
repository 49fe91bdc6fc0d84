"""The blocks that this process keeps between passes."""

import threading
from collections.abc import Callable, Collection

from dmlsbm.kernels.layout import Block

Key = tuple[str, int, int]  # job, view and block number


class BlockCache:
    """Keeps blocks until it is full, then admits no more.

    Every pass reads the blocks in the same order, so evicting the oldest would never hit.
    """

    def __init__(self) -> None:
        self._blocks: dict[Key, Block] = {}
        self._bytes = 0
        self._lock = threading.Lock()

    def fetch(self, key: Key, load: Callable[[], Block], capacity: int) -> Block:
        if (block := self._blocks.get(key)) is not None:
            return block
        block = load()
        with self._lock:
            if key not in self._blocks and self._bytes + block.nbytes <= capacity:
                self._blocks[key] = block
                self._bytes += block.nbytes
        return block

    def forget(self, job: str, view: int | None = None, keep: Collection[int] = ()) -> None:
        """Drop a job's blocks, but for the numbers in `keep` of one view."""
        with self._lock:
            for key in list(self._blocks):
                if key[0] == job and not (key[1] == view and key[2] in keep):
                    self._bytes -= self._blocks.pop(key).nbytes


CACHE = BlockCache()


def forget(job: str) -> None:
    CACHE.forget(job)
