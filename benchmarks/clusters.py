"""What a cluster used: memory and traffic."""

import os
import re
from pathlib import Path

import numpy as np

from dmlsbm.engine.memory import Needs, planned_job
from dmlsbm.engine.tall import inner
from dmlsbm.sbm.preprocess import as_counts
from dmlsbm.spectral.operators import normalised_squares


def peak_bytes():
    """The most memory that this process has held (Linux). `getrusage` would count its parent's."""
    return int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1]) * 1024


class Peaks:
    """The workers' peak memory, and how many of them were replaced, at the end of a `with`."""

    def __init__(self, client):
        self.client = client

    def __enter__(self):
        self._before = set(self.client.run(os.getpid).values())
        return self

    def __exit__(self, *error):
        self.restarts = len(self._before - set(self.client.run(os.getpid).values()))
        self.workers = list(self.client.run(peak_bytes).values())


def bytes_between_workers(client, network):
    """What one product with 16 vectors moves between workers."""

    def sent():
        return sum(
            client.run(lambda dask_worker: dask_worker.transfer_outgoing_bytes_total).values()
        )

    with planned_job(network.contents.blocks, Needs(16)) as (job, _):
        operator = normalised_squares(as_counts(job, np.ones(network.n_layers), None))
        vectors = operator @ operator.rows.random(16, 0)
        inner([vectors], vectors)
        before = sent()
        vectors = operator @ vectors
        inner([vectors], vectors)
        return sent() - before
