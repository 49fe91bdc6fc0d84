"""Timing and reporting, shared by the benchmarks."""

import time
from collections import Counter
from contextlib import contextmanager
from unittest import mock

import numpy as np

from dmlsbm.engine.job import Job

# Passes that gather a row of a block of vectors, or a label, for each entry.
_VECTOR_PASSES = "sum-of-squares", "sum-of-layers", "mix-layers", "layer-cores"
_LABEL_PASSES = "sweep", "count-groups"


def timed(function):
    """Seconds, and the result."""
    began = time.perf_counter()
    result = function()
    return time.perf_counter() - began, result


def alternate(*sides, repeats=3):
    """Seconds of each side in each round: sides x rounds. Taking turns evens out the machine."""
    return np.array([[timed(side)[0] for side in sides] for _ in range(repeats)]).T


class Passes(Counter):
    """Passes over the blocks, by name."""

    @property
    def products(self):
        return sum(self[name] for name in _VECTOR_PASSES)

    @property
    def sweeps(self):
        return sum(self[name] for name in _LABEL_PASSES)

    def __str__(self):
        return f"{self.products} + {self.sweeps}"


@contextmanager
def counting_passes():
    passes, run = Passes(), Job.run

    def counted(job, name, *args, **options):
        passes[name] += 1
        return run(job, name, *args, **options)

    with mock.patch.object(Job, "run", counted):
        yield passes


def row(*cells):
    """Print a row of a Markdown table, and return it."""
    texts = (f"{cell:.3g}" if isinstance(cell, float) else str(cell) for cell in cells)
    print(line := f"| {' | '.join(texts)} |", flush=True)
    return line
