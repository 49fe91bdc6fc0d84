"""Where a run computes: this process's threads, workers that we start, or a running cluster."""

import json
import logging
import os
import signal
import sys
from collections.abc import Iterator
from concurrent.futures import CancelledError
from contextlib import AbstractContextManager, ExitStack, contextmanager
from multiprocessing import resource_tracker
from pathlib import Path
from typing import Any

import dask.config

from dmlsbm.errors import InputError, ResourceError, cause_of

_LOOPBACK = "127.0.0.1"
_WORKER_ENVIRONMENT = "distributed.nanny.pre-spawn-environ"


def computing(
    threads: int | None = None,
    workers: int | None = None,
    memory_limit: int | None = None,
    scheduler: str | None = None,
    wait_for: int | None = None,
) -> AbstractContextManager[Any]:
    if scheduler is not None:
        if threads or workers or memory_limit:
            raise InputError(
                "With --scheduler, the cluster's own workers set their number, threads and "
                "memory. Leave out --workers, --threads and --memory-limit."
            )
        return _running_cluster(scheduler, wait_for)
    if wait_for:
        raise InputError("--wait-for needs --scheduler. To start workers here, give --workers.")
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
    with dask.config.set({_WORKER_ENVIRONMENT: environment}), ExitStack() as stack:
        with _children_deaf_to_ctrl_c():
            cluster = LocalCluster(
                n_workers=workers,
                threads_per_worker=threads or max(1, CPU_COUNT // workers),
                memory_limit=memory_limit or "auto",
                host=_LOOPBACK,
                dashboard_address=f"{_LOOPBACK}:0",
                scheduler_kwargs={"dashboard": False},
                silence_logs=logging.CRITICAL,
            )
            stack.enter_context(cluster)
        stack.enter_context(Client(cluster))
        yield


@contextmanager
def _children_deaf_to_ctrl_c() -> Iterator[None]:
    """A terminal sends Ctrl-C to the workers too, but it is for us to close them, in order."""
    if sys.platform == "win32":
        yield
        return
    resource_tracker.ensure_running()  # started later, it would lift the mask
    before = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


@contextmanager
def _running_cluster(scheduler: str, wait_for: int | None) -> Iterator[None]:
    from distributed import Client
    from distributed.comm import CommClosedError
    from distributed.utils import silence_logging_cmgr

    from dmlsbm.engine.cluster import Cluster

    address = _address(scheduler)
    try:
        client = Client(address, set_as_default=False)  # or it would stay that if it failed
    except Exception as error:  # sockets, TLS and Dask each have errors of their own
        raise ResourceError(
            f"Cannot connect to the scheduler {scheduler}: {cause_of(error)}. Check that "
            "it runs, and that Dask's TLS settings here match its own."
        ) from error
    # Dask would log a traceback for each message that a lost scheduler does not get.
    with silence_logging_cmgr(logging.CRITICAL), client, client.as_current():
        try:
            cluster = Cluster(client)
            if len(cluster.workers()) < (wait_for or 1):  # checks versions before any input is read
                cluster.wait_for(wait_for or 1)
            yield
        except (CancelledError, CommClosedError) as error:
            raise ResourceError(
                f"Lost the scheduler {scheduler}. Run again when it is back; with --checkpoint, "
                "a fit resumes."
            ) from error


def _address(scheduler: str) -> str:
    if ":" in scheduler and not os.path.exists(scheduler):
        return scheduler
    try:
        return json.loads(Path(scheduler).read_bytes())["address"]
    except OSError, ValueError, LookupError, TypeError:
        raise InputError(
            f"{scheduler} is no scheduler file. Give one that a running scheduler has written, "
            "or an address such as tls://host:8786."
        ) from None
