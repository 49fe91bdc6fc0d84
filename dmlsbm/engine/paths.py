"""Updating paths: a label for each node and time. Probabilities never leave a block."""

from typing import Any

import numpy as np

from dmlsbm.engine.executor import Handle
from dmlsbm.engine.job import total
from dmlsbm.engine.sweeps import Scores, dense_form
from dmlsbm.engine.view import View
from dmlsbm.kernels import paths as kernels
from dmlsbm.kernels.layout import Block

_SCRATCH = 2**21  # times x groups x nodes worked on at once


def path_bytes(n_nodes: int, times: int, threads: int) -> int:
    """On a worker: paths as they come, go and are kept, and each thread's scratch."""
    return 10 * n_nodes * times + threads * 16 * _SCRATCH


def update_paths(
    view: View,
    channels: np.ndarray,
    paths: np.ndarray,
    scores: Scores,
    loads: np.ndarray,
    redraws: np.ndarray,
    degrees: Handle,
    by_degree: bool,
) -> tuple[np.ndarray, np.ndarray]:
    """Each node's likeliest groups given its neighbours' paths, by a forward-backward pass.

    A node's log-likelihood of group a at time t is its `scores` in `channels[t]`, less loads[t, a]
    if it is present; `by_degree`, less that times its degree. Also returns the expected redraws,
    as `forward_backward` does.
    """
    view.job.localise()
    shares = view.totals[channels].sum(axis=1) / view.totals.sum()
    model = *dense_form(view, scores), loads.astype(np.float32), redraws.astype(np.float32)
    inputs = view.send((paths, channels, shares, *model))
    best, counts = zip(*view.map("sweep-paths", _sweep, inputs, degrees, by_degree), strict=True)
    return np.hstack(best), total(counts)


def _sweep(
    block: Block, inputs: tuple[Any, ...], degrees: np.ndarray, by_degree: bool
) -> tuple[np.ndarray, np.ndarray]:
    paths, channels, shares, terms, votes, loads, redraws = inputs
    counts: list[np.ndarray] = []
    best, size = [], max(1, _SCRATCH // loads.size)
    for start in range(block.start, block.stop, size):
        nodes = slice(start, min(start + size, block.stop))
        present = kernels.presence(block, channels, start, degrees[nodes], shares)
        exposure = present * (degrees[nodes] if by_degree else np.float32(1))
        scores = kernels.score_paths(block, channels, paths, terms, votes, loads, exposure, start)
        own = paths[:, nodes].copy()
        found = kernels.forward_backward(np.exp(scores, out=scores), redraws, present, own)
        kernels.hold_absent(own, present)
        own[:, degrees[nodes] == 0] = loads.shape[1]
        best.append(own)
        counts = [total([*counts, found])]
    return np.hstack(best), counts[0]
