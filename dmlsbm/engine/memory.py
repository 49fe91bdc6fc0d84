"""How a job will use the memory of each worker and of the client, decided before it starts."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace

from dmlsbm.blocks.contents import Blocks
from dmlsbm.engine.counts import DENSE_CELLS, PENDING_CELLS
from dmlsbm.engine.executor import Executor, Threads, current_executor
from dmlsbm.engine.job import Job
from dmlsbm.engine.sweeps import DENSE_GROUPS
from dmlsbm.engine.threads import single_threaded_blas
from dmlsbm.errors import ResourceError
from dmlsbm.kernels.lanes import WIDTH, padded

# A Dask worker pauses at 80% of its limit, and cannot spill what it does not manage.
_TARGET, _CEILING = 0.6, 0.8
_GROWTH = 0.15  # of a limit, for the tables of more groups than were asked for
_PROCESS_BYTES = 400_000_000  # Python with Numba, Dask and dask-ml loaded
SURELY_FITS = 2**28  # spares asking for the limit, which imports `distributed`
_DEPTHS = range(6, 1, -1)  # blocks in the solver's basis; fewer means more passes
_ENTRY_BYTES, _ROW_BYTES = 4, 8
_ENTRIES_A_NODE_AND_THREAD = 8  # with fewer, a thread's own vectors cost more than it saves
# A cell of a table takes 20 bytes. A worker sorts copies of one; the search holds several tables.
_WORKER_CELL_BYTES, _CLIENT_CELL_BYTES = 100, 300
_GROUP_CHANNEL_BYTES = 200  # the search's arrays of groups x channels
_CLIENT_NODE_BYTES, _SAMPLED_ENTRY_BYTES = 160, 40


@dataclass(frozen=True)
class Needs:
    """What a job asks for. It cannot run with less."""

    width: int  # vectors in a block of the eigensolver
    groups: int = 0  # in its tables of counts; 0 if it has none
    path_bytes: int = 0  # of labels that change from layer to layer, on each worker and the client
    sampled_entries: int = 0  # that it would bring to the client; it can do with fewer


@dataclass(frozen=True)
class Plan:
    """Bytes on each worker, unless named otherwise."""

    workers: int
    threads: int
    depth: int
    limit: int | None  # None if the job is too small to ask
    network_bytes: int  # all blocks, decoded, over all workers
    vector_bytes: int  # blocks of vectors with a row for every node
    basis_bytes: int
    block_bytes: int  # blocks being decoded and worked on, or sent from the client's memory
    width: int
    max_groups: int = 0  # that the search may visit
    table_bytes: int = 0  # counts and scores, with so many groups
    sampled_entries: int = 0
    client_bytes: int = 0  # in the client; part of the one worker's peak if there is no cluster
    shares_process: bool = False
    cache_bytes: int = 0

    @property
    def working_bytes(self) -> int:
        own = self.vector_bytes + self.basis_bytes + self.block_bytes + self.table_bytes
        return own + (self.client_bytes if self.shares_process else _PROCESS_BYTES)

    @property
    def peak_bytes(self) -> int:
        # A block takes up to twice its size once the fit has given it weights.
        return self.working_bytes + min(self.cache_bytes, 2 * self.network_bytes // self.workers)

    @property
    def cached_share(self) -> float:
        """The share of the network that stays in memory; the rest is read on every pass."""
        return min(1.0, self.cache_bytes * self.workers / max(self.network_bytes, 1))

    def __str__(self) -> str:
        from dask.utils import format_bytes as size

        limit = f", {size(self.limit)} each" if self.limit else ""
        return (
            f"workers: {self.workers} of {self.threads} thread(s){limit}\n"
            f"vectors: {size(self.vector_bytes)} a worker\n"
            f"solver basis: {size(self.basis_bytes)} a worker ({self.depth} blocks)\n"
            f"tables: {size(self.table_bytes)} a worker, for up to {self.max_groups:,} groups\n"
            f"blocks: about {size(self.network_bytes)} in all, {self.cached_share:.0%} cached\n"
            f"peak: about {size(self.peak_bytes)} a worker at most"
            + ("" if self.shares_process else f", and {size(self.client_bytes)} in the client")
        )


def fits_here(n_bytes: float) -> bool:
    """Whether this process may take so much."""
    return n_bytes <= SURELY_FITS or n_bytes <= Threads().memory_limit()


def plan_memory(blocks: Blocks, needs: Needs, executor: Executor) -> Plan:
    """Fit a job into the workers and the client, or refuse it.

    Under pressure the cache goes first, then the length of the basis, then threads, since each has
    vectors of its own. Spare memory goes to samples and to more groups.
    """
    options = [
        _with_tables(blocks, needs, plan, needs.groups)
        for plan in _options(blocks, needs, executor)
    ]
    most = max(blocks.n_nodes, needs.groups) if needs.groups else 0
    ample = _with_tables(blocks, needs, options[0], most, needs.sampled_entries)
    if (
        ample.shares_process
        and ample.working_bytes + ample.network_bytes < _PROCESS_BYTES + 2 * SURELY_FITS
    ):
        return replace(ample, cache_bytes=2 * SURELY_FITS)

    limit, own_limit, least = executor.memory_limit(), Threads().memory_limit(), options[-1]
    if least.working_bytes > _CEILING * limit:
        raise ResourceError(
            f"This job needs {least.working_bytes / _CEILING / 1e9:.2f} GB on each of "
            f"{least.workers} worker(s), but the limit is {limit / 1e9:.2f} GB. Raise the memory "
            f"limit: a worker holds a few vectors of all {blocks.n_nodes:,} nodes, however many "
            "workers there are."
        )
    if least.client_bytes > own_limit:
        raise ResourceError(
            f"This job needs {least.client_bytes / 1e9:.2f} GB in the client, but the limit there "
            f"is {own_limit / 1e9:.2f} GB. Run it from a larger machine, or ask for fewer groups."
        )
    base = next((plan for plan in options if plan.working_bytes <= _TARGET * limit), least)
    room = min(base.working_bytes + _GROWTH * limit, _CEILING * limit)
    if base.shares_process:
        room = max(room, _TARGET * limit - 2 * base.network_bytes)
    spare = (
        (room - base.working_bytes)
        if base.shares_process
        else _CEILING * own_limit - base.client_bytes
    )
    sampled = int(min(needs.sampled_entries, max(spare, 0) / 2 / _SAMPLED_ENTRY_BYTES))

    low, high = needs.groups, most
    while low < high:  # the most groups that fit
        plan = _with_tables(blocks, needs, base, middle := (low + high + 1) // 2, sampled)
        fits = plan.working_bytes <= room and plan.client_bytes <= _CEILING * own_limit
        low, high = (middle, high) if fits else (low, middle - 1)
    plan = _with_tables(blocks, needs, base, low, sampled)
    cache = min(_TARGET * limit - base.working_bytes, _CEILING * limit - plan.working_bytes)
    return replace(plan, limit=limit, cache_bytes=max(0, int(cache)))


def _options(blocks: Blocks, needs: Needs, executor: Executor) -> Iterator[Plan]:
    """From the fastest to the smallest."""
    workers, n_nodes, entries = executor.workers(), blocks.n_nodes, int(blocks.entries.sum())
    network = entries * _ENTRY_BYTES + min(entries, n_nodes * blocks.n_channels) * _ROW_BYTES
    useful = max(2, entries // (len(workers) * n_nodes * _ENTRIES_A_NODE_AND_THREAD))
    sent = network // len(workers) if blocks.held and executor.is_cluster else 0
    largest = network * int(blocks.entries.max()) // max(entries, 1)
    for threads in range(min(max(worker.threads for worker in workers), useful), 0, -1):
        for depth in _DEPTHS:
            yield Plan(
                len(workers),
                threads,
                depth,
                None,
                network,
                # The vectors as they arrive and as they are laid out, each thread's sum, the total.
                vector_bytes=(3 + threads) * n_nodes * WIDTH * 4 + needs.path_bytes,
                basis_bytes=(depth + 3) * n_nodes * needs.width * 4 // len(workers),
                block_bytes=sent + 3 * threads * largest,
                width=needs.width,
                shares_process=not executor.is_cluster,
            )


def _with_tables(blocks: Blocks, needs: Needs, plan: Plan, k: int, sampled: int = 0) -> Plan:
    """`plan` with what the worst partition into up to `k` groups takes."""
    channels, edges = blocks.n_channels, int(blocks.entries.sum()) // 2
    cells, by_channel = min(edges, channels * k * (k + 1) // 2), channels * k
    few = k if needs.path_bytes else min(k, DENSE_GROUPS)
    listed = min(edges // plan.workers, (PENDING_CELLS + int(blocks.entries.max())) * plan.threads)
    counting = _WORKER_CELL_BYTES * (min(cells * plan.threads, edges // plan.workers) + cells // 4)
    counting += 60 * listed if channels * (k + 1) ** 2 > min(DENSE_CELLS, edges // 2) else 0
    nodes = int(max(blocks.bounds[1:] - blocks.bounds[:-1]))
    votes = 4 * channels * few * padded(few)
    scoring = 2 * votes + 12 * nodes * padded(min(k, DENSE_GROUPS)) * plan.threads
    tables = (
        max(counting, scoring) + 16 * by_channel * (1 + plan.threads) + sampled * 24 // plan.workers
    )
    client = _PROCESS_BYTES + (_CLIENT_NODE_BYTES + 8 * needs.width) * blocks.n_nodes + votes
    # In one process, counting and the search take turns, and so share their scratch space.
    client += (_CLIENT_CELL_BYTES - _WORKER_CELL_BYTES * plan.shares_process) * cells
    client += _GROUP_CHANNEL_BYTES * by_channel
    client += _SAMPLED_ENTRY_BYTES * sampled + (0 if plan.shares_process else needs.path_bytes)
    return replace(
        plan, max_groups=k, table_bytes=tables, sampled_entries=sampled, client_bytes=client
    )


@contextmanager
def planned_job(blocks: Blocks, needs: Needs) -> Iterator[tuple[Job, Plan]]:
    """A job on the current executor that keeps to its plan."""
    executor = current_executor()
    plan = plan_memory(blocks, needs, executor)
    job = Job(blocks, executor=executor)
    if executor.is_cluster:
        from dmlsbm.engine import localising

        if localising.is_small(blocks):
            job = localising.LocalisingJob(blocks, executor, plan_memory(blocks, needs, Threads()))
    job.cache_bytes, job.max_threads = plan.cache_bytes, plan.threads
    with job, single_threaded_blas():
        yield job, plan
