"""How a job will use each worker's memory, decided before it starts."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace

from dmlsbm.blocks.contents import Blocks
from dmlsbm.engine.executor import Executor, Threads, current_executor
from dmlsbm.engine.job import Job
from dmlsbm.engine.threads import single_threaded_blas
from dmlsbm.errors import ResourceError
from dmlsbm.kernels.lanes import WIDTH

# A Dask worker pauses at 80% of its limit, and cannot spill what it does not manage.
_TARGET, _CEILING = 0.6, 0.8
_PROCESS_BYTES = 400_000_000  # Python with Numba, Dask and dask-ml loaded
SURELY_FITS = 2**28  # spares asking for the limit, which imports `distributed`
_DEPTHS = range(6, 1, -1)  # blocks in the solver's basis; fewer means more passes
_ENTRY_BYTES, _ROW_BYTES = 4, 8
_ENTRIES_A_NODE_AND_THREAD = 8  # with fewer, a thread's own panel costs more than it saves


@dataclass(frozen=True)
class Plan:
    """Bytes on each worker, unless named otherwise."""

    workers: int
    threads: int
    depth: int
    limit: int | None  # None if the job is too small to ask
    network_bytes: int  # all blocks, decoded, over all workers
    panel_bytes: int
    basis_bytes: int
    block_bytes: int  # blocks being decoded and worked on, or sent from the client's memory
    cache_bytes: int = 0

    @property
    def working_bytes(self) -> int:
        return _PROCESS_BYTES + self.panel_bytes + self.basis_bytes + self.block_bytes

    @property
    def peak_bytes(self) -> int:
        return self.working_bytes + min(self.cache_bytes, self.network_bytes // self.workers)

    @property
    def cached_share(self) -> float:
        """The share of the network that stays in memory; the rest is read on every pass."""
        return min(1.0, self.cache_bytes * self.workers / max(self.network_bytes, 1))

    def __str__(self) -> str:
        from dask.utils import format_bytes as size

        limit = f", {size(self.limit)} each" if self.limit else ""
        return (
            f"workers: {self.workers} of {self.threads} thread(s){limit}\n"
            f"panels: {size(self.panel_bytes)} a worker\n"
            f"solver basis: {size(self.basis_bytes)} a worker ({self.depth} blocks)\n"
            f"blocks: about {size(self.network_bytes)} in all, {self.cached_share:.0%} cached\n"
            f"peak: about {size(self.peak_bytes)} a worker"
        )


def fits_here(n_bytes: float) -> bool:
    """Whether this process may take so much."""
    return n_bytes <= SURELY_FITS or n_bytes <= Threads().memory_limit()


def plan_memory(blocks: Blocks, width: int, executor: Executor, extra_bytes: int = 0) -> Plan:
    """Fit a job on blocks of `width` vectors into the workers, or refuse it.

    Each worker needs `extra_bytes` more. Under pressure the cache goes first, then the length of
    the basis, then threads, since each has a panel of its own.
    """
    workers, n_nodes, entries = executor.workers(), blocks.n_nodes, int(blocks.entries.sum())
    rows = min(entries, n_nodes * blocks.n_channels)
    network = entries * _ENTRY_BYTES + rows * _ROW_BYTES
    useful = max(2, entries // (len(workers) * n_nodes * _ENTRIES_A_NODE_AND_THREAD))
    sent = network // len(workers) if blocks.held and executor.is_cluster else 0
    options = [
        Plan(
            len(workers),
            threads,
            depth,
            None,
            network,
            # The panel as it arrives and as it is laid out, a sum for each thread, and their total.
            panel_bytes=(3 + threads) * n_nodes * WIDTH * 4 + extra_bytes,
            basis_bytes=(depth + 3) * n_nodes * width * 4 // len(workers),
            block_bytes=sent + 3 * threads * network * int(blocks.entries.max()) // max(entries, 1),
        )
        for threads in range(min(max(worker.threads for worker in workers), useful), 0, -1)
        for depth in _DEPTHS
    ]
    best, least = options[0], options[-1]
    if not executor.is_cluster and best.panel_bytes + best.basis_bytes + network < SURELY_FITS:
        return replace(best, cache_bytes=2 * SURELY_FITS)

    limit = executor.memory_limit()
    if least.working_bytes > _CEILING * limit:
        raise ResourceError(
            f"This job needs {least.working_bytes / _CEILING / 1e9:.2f} GB on each of "
            f"{len(workers)} worker(s), but the limit is {limit / 1e9:.2f} GB. Raise the memory "
            f"limit: a worker holds a few panels of all {n_nodes:,} nodes, however many there are."
        )
    plan = next((plan for plan in options if plan.working_bytes <= _TARGET * limit), least)
    return replace(plan, limit=limit, cache_bytes=max(0, int(_TARGET * limit) - plan.working_bytes))


@contextmanager
def planned_job(blocks: Blocks, width: int, extra_bytes: int = 0) -> Iterator[tuple[Job, Plan]]:
    """A job on the current executor that keeps to its plan."""
    executor = current_executor()
    plan = plan_memory(blocks, width, executor, extra_bytes)
    job = Job(blocks, executor=executor)
    if executor.is_cluster:
        from dmlsbm.engine import homing

        if homing.is_small(blocks, width):
            job = homing.HomingJob(blocks, executor, plan_memory(blocks, width, Threads()))
    job.cache_bytes, job.max_threads = plan.cache_bytes, plan.threads
    with job, single_threaded_blas():
        yield job, plan
