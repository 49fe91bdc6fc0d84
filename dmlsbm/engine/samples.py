"""Samples of the edges and of the bias-adjusted square, small enough to bring to this process."""

from typing import Any, NamedTuple

import numpy as np

from dmlsbm.blocks.contents import Blocks
from dmlsbm.engine.executor import Threads
from dmlsbm.engine.job import Job
from dmlsbm.engine.reweighting import Reweighting
from dmlsbm.engine.threads import concatenated
from dmlsbm.engine.view import View, flags_of
from dmlsbm.kernels import sampling
from dmlsbm.kernels.layout import Block


class Adjacency(NamedTuple):
    """Node i has the entries ptr[i] to ptr[i + 1]. A neighbour may occur more than once."""

    ptr: np.ndarray
    neighbours: np.ndarray
    weights: np.ndarray
    channels: np.ndarray  # ascending within a node; empty for the square

    @property
    def nodes(self) -> np.ndarray:
        """Each entry's own node."""
        return np.repeat(np.arange(self.ptr.size - 1, dtype=np.uint32), np.diff(self.ptr))


def sample_rows(
    view: View,
    nodes: np.ndarray,
    *,
    inside: np.ndarray | None = None,
    chance: float = 1.0,
    seed: int = 0,
) -> Adjacency:
    """The edges of `nodes`, each pair with this `chance`; or only those `inside` groups."""
    wanted = np.zeros(view.n_nodes, bool)
    wanted[nodes] = True
    inputs = view.send((np.packbits(wanted), np.empty(0, np.uint8) if inside is None else inside))
    parts = view.map("sample-rows", _select, inputs, view.scales, float(chance), seed)
    counts, channels, neighbours, weights = concatenated(parts)
    return Adjacency(np.append(0, np.cumsum(counts, dtype=np.int64)), neighbours, weights, channels)


def sample_square(view: View, chance: float, seed: int) -> Adjacency:
    """A matrix with about `chance` times the layers' entries, whose expectation is `chance` times

        Σ_c Σ_k A_c[i, k] A_c[k, j] / (the degree of k in c, less its mean weight),   i ≠ j.

    It is a sum of squares without a diagonal, so layers cannot cancel in it.
    """
    parts = view.map("sample-square", _square, view.scales, float(chance), seed)
    ptr = np.zeros(view.n_nodes + 2, np.int64)
    for firsts, _, _ in parts:
        sampling.add_occurrences(firsts, ptr[2:])
    np.cumsum(ptr, out=ptr)
    neighbours, weights = np.empty(ptr[-1], np.uint32), np.empty(ptr[-1], np.float32)
    while parts:
        sampling.place_pairs(parts.pop(), ptr[1:], neighbours, weights)
    return Adjacency(ptr[:-1], neighbours, weights, np.empty(0, np.uint32))


def sample_columns(view: View, nodes: np.ndarray) -> View:
    """The layers' columns for `nodes`, numbered from 0, in this process. The rows stay those of all
    nodes, so the result serves only to multiply by that tile of the squares."""
    flags, numbers = np.zeros(view.n_nodes, np.uint8), np.zeros(view.n_nodes, np.uint32)
    flags[nodes], numbers[nodes] = 1, np.arange(nodes.size)
    blocks = view.map("sample-columns", _columns, view.send((flags, numbers)))
    bounds = np.searchsorted(nodes, view.job.blocks.bounds)
    entries = np.array([block.columns.size for block in blocks])
    job = Job(Blocks(blocks, bounds, entries, view.n_layers, view.directed), executor=Threads())
    return View(job, Reweighting(), view.scales, np.arange(nodes.size, dtype="u4"), entries.sum())


def _columns(block: Block, chosen: tuple[np.ndarray, np.ndarray]) -> Block:
    return Block(block.start, block.stop, block.channels, *sampling.select_columns(block, *chosen))


def _select(block: Block, inputs: tuple[np.ndarray, ...], scales: np.ndarray, *args: Any) -> Any:
    return sampling.select_entries(block, flags_of(block, inputs[0]), scales, inputs[1], *args)


def _square(block: Block, *args: Any) -> Any:
    return sampling.sample_square(block, *args)
