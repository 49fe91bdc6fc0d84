"""Passes that carry paths, a byte for each node and time. Probabilities never leave a block."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from dmlsbm.algorithms.activity import OVERDISPERSED, Activity
from dmlsbm.algorithms.dynamic.model import PathFit
from dmlsbm.algorithms.reweighting import Reweighting
from dmlsbm.algorithms.ties import Ties
from dmlsbm.engine.job import total
from dmlsbm.kernels import paths as kernels
from dmlsbm.kernels.lanes import lane_table
from dmlsbm.kernels.layout import Block
from dmlsbm.labels import compact

_SCRATCH = 2**21  # times x groups x nodes worked on at once


@dataclass(frozen=True, eq=False)
class Timeline:
    """Some layers of a network, in the order of time."""

    ties: Ties
    layers: np.ndarray
    steps: np.ndarray  # the time from each to the next, of which the median is 1
    threshold: float | None

    @cached_property
    def channels(self) -> np.ndarray:
        return self.layers[:, None] * self.ties.kinds + np.arange(self.ties.kinds)

    @cached_property
    def gains(self) -> np.ndarray:
        return self.ties.gains[self.channels]


def memory_needed(n_nodes: int, times: int, k: int, threads: int) -> int:
    """Bytes on a worker: paths as they come, go and are kept, and each thread's scratch."""
    return 5 * n_nodes * times * np.min_scalar_type(k).itemsize + threads * 16 * _SCRATCH


def survey(line: Timeline, paths: np.ndarray, k: int, like: PathFit | None = None) -> PathFit:
    """The fit of `paths` as they are. Activities are measured against the degrees of `like`."""
    ties, paths = line.ties, compact(paths, k)
    flat = np.repeat(ties.totals[line.channels][..., None] / ties.active.size, k, axis=2)
    degrees = (flat if like is None else like.degrees).astype(np.float32)
    ties.job.view(ties.reweighting.or_none)
    args = line.channels, line.gains, ties.job.executor.put(paths), degrees
    counts, moves, (members, masses), strays = ties.job.sum("count-paths", _survey, *args)
    by_layer, by_node = strays[:, 0] >= OVERDISPERSED * strays[:, 1]
    activity = Activity.NODE if by_node else Activity.NONE
    if by_layer or like is None:
        activity = Activity.NODE_AND_LAYER
    counts, mirror = counts * line.gains[..., None, None], ties.mirror[: line.channels.size]
    return PathFit(paths, counts, moves.sum(axis=1), moves[1:], members, masses, activity, mirror)


def sweep(line: Timeline, fit: PathFit, transitions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each node's likeliest groups given its neighbours' paths, and the moves to expect."""
    job, (tables, loads) = line.ties.job, fit.tables()
    shares = (fit.sizes[0] + 1) / (fit.sizes[0] + 1).sum()
    chances = np.concatenate([np.tile(shares, (1, fit.k, 1)), transitions])
    model = lane_table(tables), *(x.astype(np.float32) for x in (loads, chances, fit.degrees))
    args = line.channels, line.gains, job.executor.put(fit.paths), fit.activity, *model
    paths, moves = zip(*job.map("sweep-paths", _sweep, *args), strict=True)
    return np.hstack(paths), total(moves)


def weights_as_given(line: Timeline, fit: PathFit) -> np.ndarray:
    """[t, a, b]: the weight from group a to group b, before any rescaling of ours."""
    job, plain = line.ties.job, Reweighting(line.threshold)
    if line.ties.reweighting == plain:
        return (fit.counts / np.where(line.gains, line.gains, 1)[..., None, None])[:, 0]
    job.view(plain.or_none)
    channels = line.layers[:, None] * job.blocks.channels_per_layer
    return job.sum("count-paths", _count, channels, job.executor.put(fit.paths), fit.k)[:, 0]


def _attendance(
    block: Block, channels: np.ndarray, gains: np.ndarray, paths: np.ndarray, degrees: np.ndarray
) -> Iterator[tuple[np.ndarray, ...]]:
    """The strengths, paths, presence and activity of the block's nodes, a run at a time."""
    size, summed = max(1, _SCRATCH // degrees.size), degrees.sum(axis=1)
    for start in range(block.start, block.stop, size):
        stop = min(start + size, block.stop)
        strengths = kernels.channel_strengths(block, channels, gains, start, stop)
        own = paths[:, start:stop].copy()
        yield strengths, own, *kernels.attendance(strengths, own, summed)


def _count(block: Block, channels: np.ndarray, paths: np.ndarray, k: int) -> np.ndarray:
    return kernels.count_path_ties(block, channels, paths, k)


def _survey(
    block: Block, channels: np.ndarray, gains: np.ndarray, paths: np.ndarray, degrees: np.ndarray
) -> np.ndarray:
    """Four tables, in an array of objects so that they add up together."""
    counts = _count(block, channels, paths, degrees.shape[2])
    runs = _attendance(block, channels, gains, paths, degrees)
    tables = total(np.fromiter(kernels.survey_nodes(*run, degrees), object) for run in runs)
    return np.fromiter([counts, *tables], object)


def _sweep(
    block: Block,
    channels: np.ndarray,
    gains: np.ndarray,
    paths: np.ndarray,
    correction: Activity,
    tables: np.ndarray,
    loads: np.ndarray,
    chances: np.ndarray,
    degrees: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    start, best, moves = block.start, [], np.zeros(chances[1:].shape)
    for _, own, present, activity in _attendance(block, channels, gains, paths, degrees):
        exposure = present * (activity if correction is Activity.NODE else np.float32(1))
        scores = kernels.score_paths(block, channels, gains, paths, tables, loads, exposure, start)
        moves += kernels.forward_backward(np.exp(scores, out=scores), chances, present, own)
        kernels.hold_absent(own, present)
        best.append(own)
        start += activity.size
    return np.hstack(best), moves
