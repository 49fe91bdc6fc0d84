"""The blocks that this process keeps between passes."""

import threading
from collections.abc import Callable, Collection

from dmlsbm.kernels.layout import Block


class BlockCache:
    """Keeps blocks until it is full, then admits no more.

    Every pass reads the blocks in the same order, so evicting the oldest would never hit.
    """

    def __init__(self) -> None:
        self._blocks: dict[tuple[str, int], Block] = {}
        self._bytes = 0
        self._lock = threading.Lock()

    def fetch(self, job: str, number: int, load: Callable[[], Block], capacity: int) -> Block:
        if (block := self._blocks.get((job, number))) is not None:
            return block
        block = load()
        with self._lock:
            if (job, number) not in self._blocks and self._bytes + block.nbytes <= capacity:
                self._blocks[job, number] = block
                self._bytes += block.nbytes
        return block

    def forget(self, job: str, keep: Collection[int] = ()) -> None:
        """Drop a job's blocks, but for the numbers in `keep`."""
        with self._lock:
            for key in [key for key in self._blocks if key[0] == job and key[1] not in keep]:
                self._bytes -= self._blocks.pop(key).nbytes


CACHE = BlockCache()


def forget(job: str) -> None:
    CACHE.forget(job)
