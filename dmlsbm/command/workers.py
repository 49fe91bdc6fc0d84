"""Where a run computes: this process's threads, workers that we start, or a running cluster."""

import logging
import os
from collections.abc import Iterator
from concurrent.futures import CancelledError
from contextlib import AbstractContextManager, contextmanager
from typing import Any

import dask.config

from dmlsbm.errors import InputError, ResourceError

_LOOPBACK = "127.0.0.1"
_WORKER_ENVIRONMENT = "distributed.nanny.pre-spawn-environ"


def computing(
    threads: int | None = None,
    workers: int | None = None,
    memory_limit: int | None = None,
    scheduler: str | None = None,
) -> AbstractContextManager[Any]:
    if scheduler is not None:
        if threads or workers or memory_limit:
            raise InputError(
                "With --scheduler, the cluster's own workers set their number, threads and "
                "memory. Leave out --workers, --threads and --memory-limit."
            )
        return _running_cluster(scheduler)
    if workers:
        return _own_cluster(workers, threads, memory_limit)
    limits = {"num_workers": threads, "dmlsbm.memory-limit": memory_limit}
    return dask.config.set({key: value for key, value in limits.items() if value})


@contextmanager
def _own_cluster(workers: int, threads: int | None, memory_limit: int | None) -> Iterator[None]:
    from dask.system import CPU_COUNT
    from distributed import Client, LocalCluster

    # Dask has workers give freed memory back at once, and streaming then faults it all in again.
    environment = {**dask.config.get(_WORKER_ENVIRONMENT), "MALLOC_TRIM_THRESHOLD_": None}
    with (
        dask.config.set({_WORKER_ENVIRONMENT: environment}),
        LocalCluster(
            n_workers=workers,
            threads_per_worker=threads or max(1, CPU_COUNT // workers),
            memory_limit=memory_limit or "auto",
            host=_LOOPBACK,
            dashboard_address=f"{_LOOPBACK}:0",
            scheduler_kwargs={"dashboard": False},
            silence_logs=logging.CRITICAL,
        ) as cluster,
        Client(cluster),
    ):
        yield


@contextmanager
def _running_cluster(scheduler: str) -> Iterator[None]:
    from distributed import Client
    from distributed.comm import CommClosedError

    is_file = os.path.isfile(scheduler)
    if not is_file and ":" not in scheduler:
        raise InputError(
            f"There is no scheduler file {scheduler}. Give one that a running scheduler has "
            "written, or an address such as tls://host:8786."
        )
    try:
        client = Client(scheduler_file=scheduler) if is_file else Client(scheduler)
    except Exception as error:  # sockets, TLS, JSON and Dask each have errors of their own
        raise ResourceError(
            f"Cannot connect to the scheduler {scheduler}: {str(error).rstrip('.')}. Check that "
            "it runs, and that Dask's TLS settings here match its own."
        ) from error
    with client:
        try:
            yield
        except (CancelledError, CommClosedError) as error:
            raise ResourceError(
                f"Lost the scheduler {scheduler}. Run again when it is back; with --checkpoint, "
                "a fit resumes."
            ) from error
