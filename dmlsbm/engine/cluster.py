"""Tasks on a Dask cluster."""

import logging
import uuid
import warnings
from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

import dask.config
import distributed
from distributed.comm import CommClosedError
from distributed.system import MEMORY_LIMIT

from dmlsbm._version import __version__
from dmlsbm.engine.executor import Handle, Worker
from dmlsbm.errors import ResourceError

logger = logging.getLogger(__name__)


def active_cluster() -> Cluster | None:
    try:
        return Cluster(distributed.Client.current())
    except ValueError:
        return None


def _identity(value: Any) -> Any:
    return value


class _Unpin(distributed.SchedulerPlugin):
    """Frees a task of its preferred worker once it has found no worker at all.

    Dask offers such a task to no later worker, so a job would hang if all died at once.
    """

    name = "dmlsbm-unpin"
    idempotent = True

    def start(self, scheduler: distributed.Scheduler) -> None:  # type: ignore[override]
        self.scheduler = scheduler

    def transition(self, key: Any, start: str, finish: str, *args: Any, **kwargs: Any) -> None:
        if finish == "no-worker" and (task := self.scheduler.tasks[key]).loose_restrictions:
            task.worker_restrictions = None


class Cluster:
    """An `Executor` whose every result can be recomputed, so a dead worker costs only time."""

    is_cluster = True

    def __init__(self, client: distributed.Client) -> None:
        self.client = client
        self._live: dict[str, dict[str, Any]] = {}

    def workers(self) -> list[Worker]:
        while not (live := self.client.scheduler_info(n_workers=-1)["workers"]):
            self.wait_for(1)
        if newcomers := [address for address in live if address not in self._live]:
            self._check_versions(newcomers)
            self.client.register_plugin(_Unpin())
        # Newcomers go last, so that most blocks stay with the worker that has them cached.
        order = [address for address in self._live if address in live] + sorted(newcomers)
        self._live = {address: live[address] for address in order}
        return [Worker(address, live[address]["nthreads"]) for address in order]

    def memory_limit(self) -> int:
        self.workers()
        return min(worker["memory_limit"] or MEMORY_LIMIT for worker in self._live.values())

    def map(
        self,
        name: str,
        function: Callable[..., Any],
        calls: Sequence[tuple[Any, ...]],
        places: Sequence[int] | None = None,
    ) -> list[Handle]:
        addresses = list(self._live) or [worker.address for worker in self.workers()]
        by_worker = defaultdict(list)
        for number, place in enumerate(places or range(len(calls))):
            by_worker[addresses[place % len(addresses)]].append(number)
        handles: dict[int, Handle] = {}
        with warnings.catch_warnings():
            # Dask advises scattering, but scattered data would die with its worker.
            warnings.filterwarnings("ignore", "Sending large graph")
            for address, numbers in by_worker.items():  # one message a worker, not one a task
                futures = self.client.map(
                    function,
                    *zip(*(calls[number] for number in numbers), strict=True),
                    key=[f"{name}-{uuid.uuid4().hex}" for _ in numbers],
                    workers=[address],
                    allow_other_workers=True,
                )
                handles.update(zip(numbers, futures, strict=True))
        return [handles[number] for number in range(len(calls))]

    def put(self, value: Any, place: int = 0) -> Handle:
        return self.map("send", _identity, [(value,)], [place])[0]

    def compute(self, delayed: Sequence[Any]) -> list[Handle]:
        return self.client.compute(list(delayed))

    def gather(self, handles: Sequence[Handle]) -> list[Any]:
        try:
            return self.client.gather(list(handles))
        except distributed.KilledWorker as error:
            raise ResourceError(
                f"Workers keep dying while running {error.task}, most likely for lack of "
                "memory. Give each worker more, and look at the workers' logs."
            ) from error

    def broadcast(self, function: Callable[..., None], *args: Any) -> None:
        if self.client.status == "running":
            self.client.run(function, *args, on_error="ignore")

    def wait_for(self, count: int) -> None:
        """Wait for `count` workers, which may be sitting in a queue."""
        patience = dask.config.get("dmlsbm.worker-timeout", "1h")
        logger.info("Waiting up to %s for %d worker(s)", patience, count)
        try:
            with suppress(CommClosedError):  # one dropped poll need not mean a lost scheduler
                self.client.wait_for_workers(count, timeout=patience)
                return
            self.client.wait_for_workers(count, timeout=patience)
        except TimeoutError as error:
            few = "No worker" if count == 1 else f"Fewer than {count} workers"
            raise ResourceError(
                f"{few} joined the cluster within {patience}. Start more, or wait longer by "
                "setting DASK_DMLSBM__WORKER_TIMEOUT."
            ) from error

    def _check_versions(self, addresses: list[str]) -> None:
        def installed() -> str:  # nested, so that it travels by value to workers without dmlsbm
            import importlib

            try:
                return f"dmlsbm {importlib.import_module('dmlsbm').__version__}"
            except ImportError:
                return "no dmlsbm"

        found = self.client.run(installed, workers=addresses, on_error="ignore")
        for address, version in found.items():
            if version != f"dmlsbm {__version__}":
                raise ResourceError(
                    f"Worker {address} has {version}, but this process has dmlsbm {__version__}. "
                    "Install the same version on every worker."
                )
