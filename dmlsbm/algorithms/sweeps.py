"""Passes that carry only labels."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from dmlsbm.algorithms.ties import Ties
from dmlsbm.engine.job import Job
from dmlsbm.kernels import sweeps
from dmlsbm.kernels.lanes import lane_table
from dmlsbm.kernels.layout import Block
from dmlsbm.labels import compact

SURE = 1e-6  # doubt below which a node's probabilities are not worth sending
_WORTH_RECOUNTING = 0.25  # share of nodes moved


@dataclass(frozen=True, eq=False)
class Doubts:
    """The group probabilities of the nodes that are not sure of their label."""

    nodes: np.ndarray
    table: np.ndarray
    into: np.ndarray | None = None  # joins the table's columns; most merges never need the result

    @cached_property
    def probabilities(self) -> np.ndarray:
        return self.table if self.into is None else self.table @ self.into

    def merged(self, into: np.ndarray) -> "Doubts":
        return Doubts(self.nodes, self.probabilities, into)

    @classmethod
    def none(cls, k: int) -> "Doubts":
        return cls(np.empty(0, np.int64), np.empty((0, k), np.float32))

    @property
    def total(self) -> float:
        """The number of wrong labels to expect."""
        return float((1 - self.probabilities.max(axis=1)).sum())

    def spread(self, labels: np.ndarray) -> np.ndarray:
        """Every node's probabilities."""
        probabilities = np.eye(self.probabilities.shape[1], dtype=np.float32)[labels]
        probabilities[self.nodes] = self.probabilities
        return probabilities


def count(job: Job, labels: np.ndarray, k: int, n_channels: int) -> np.ndarray:
    """[c, a, b]: the weight in channel c from group a to group b."""
    return job.sum("count-groups", _count, job.executor.put(compact(labels, k)), n_channels, k)


def tally(ties: Ties, labels: np.ndarray, k: int) -> np.ndarray:
    """`count`, times the gains."""
    return count(ties.job, labels, k, ties.gains.size) * ties.gains[:, None, None]


def retally(ties: Ties, counts: np.ndarray, old: np.ndarray, new: np.ndarray) -> np.ndarray:
    """The `tally` of `new` from that of `old`, visiting only the nodes that moved."""
    moved, k = np.count_nonzero(old != new), counts.shape[1]
    if not moved:
        return counts
    if moved > _WORTH_RECOUNTING * ties.active.size:
        return tally(ties, new, k)
    both = ties.job.executor.put(np.stack([compact(old, k), compact(new, k)]))
    half = ties.job.sum("count-moves", _count_changes, both, len(counts), k)
    return np.maximum(counts + (half + half[ties.mirror].mT) * ties.gains[:, None, None], 0)


def most_likely(
    job: Job,
    gains: np.ndarray,
    labels: np.ndarray,
    tables: np.ndarray,
    offsets: np.ndarray,
    wanted: np.ndarray,
) -> tuple[np.ndarray, Doubts]:
    """The best group of each `wanted` node given its neighbours' labels; the others keep theirs.

    `tables` and `offsets` are those of `BlockModel.tables`.
    """
    put, (_, known, k) = job.executor.put, tables.shape
    lanes = lane_table(tables), lane_table(np.tile(offsets, (known, 1)))
    args = put(np.packbits(wanted)), put(compact(labels, known)), gains, *lanes, k
    best, nodes, probabilities = map(
        np.concatenate, zip(*job.map("sweep", _choose, *args), strict=True)
    )
    return best, Doubts(nodes, probabilities)


def draw(
    ties: Ties, labels: np.ndarray, tables: np.ndarray, offsets: np.ndarray, stream: int
) -> np.ndarray:
    """Like `most_likely`, but each node draws its group by its probabilities."""
    job, k = ties.job, offsets.size
    lanes = lane_table(tables), lane_table(np.tile(offsets, (k, 1)))
    args = job.executor.put(compact(labels, k)), k, stream, ties.gains, *lanes
    return np.concatenate(job.map("sweep", _draw, *args))


def best_moves(
    ties: Ties, labels: np.ndarray, tables: np.ndarray, offsets: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each node's best group and what moving there gains; `offsets` has a row for each label."""
    k = tables.shape[2]
    args = (
        ties.job.executor.put(compact(labels, k)),
        ties.gains,
        lane_table(tables),
        lane_table(offsets),
        k,
    )
    best, gains = zip(*ties.job.map("sweep", _best_moves, *args), strict=True)
    return np.concatenate(best), np.concatenate(gains)


def profiles(ties: Ties, labels: np.ndarray, k: int, nodes: np.ndarray) -> tuple[np.ndarray, ...]:
    """The ties of a few `nodes` by channel and group: arrays of node, c * k + group, weight."""
    wanted = np.zeros(ties.n_nodes, bool)
    wanted[nodes] = True
    put = ties.job.executor.put
    args = put(np.packbits(wanted)), put(compact(labels, k)), ties.gains, k
    return tuple(map(np.concatenate, zip(*ties.job.map("profile", _profiles, *args), strict=True)))


def _everyone(block: Block) -> np.ndarray:
    return np.ones(block.stop - block.start, bool)


def _flags(block: Block, bits: np.ndarray) -> np.ndarray:
    flags = np.unpackbits(bits[block.start // 8 : block.stop // 8 + 1]).view(bool)
    return flags[block.start % 8 :][: block.stop - block.start]


def _count(block: Block, labels: np.ndarray, n_channels: int, k: int) -> np.ndarray:
    return sweeps.count_ties(block, labels, n_channels, k)


def _count_changes(block: Block, both: np.ndarray, n_channels: int, k: int) -> np.ndarray:
    return sweeps.count_changes(block, *both, n_channels, k)


def _choose(
    block: Block, bits: np.ndarray, labels: np.ndarray, *args: object
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    *tables, k = args
    wanted = _flags(block, bits)
    scores = sweeps.score_nodes(block, wanted, labels, *tables)
    best = labels[block.start : block.stop].copy()
    unsure = sweeps.choose(scores, wanted, k, SURE, best)
    return best, block.start + unsure, scores[unsure, :k]


def _draw(block: Block, labels: np.ndarray, k: int, stream: int, *tables: object) -> np.ndarray:
    scores = sweeps.score_nodes(block, _everyone(block), labels, *tables)
    drawn = np.empty(len(scores), labels.dtype)
    sweeps.draw_groups(scores, k, stream, block.start, drawn)
    return drawn


def _best_moves(block: Block, labels: np.ndarray, *args: object) -> tuple[np.ndarray, np.ndarray]:
    *tables, k = args
    scores = sweeps.score_nodes(block, _everyone(block), labels, *tables)[:, :k]
    staying = scores[np.arange(len(scores)), labels[block.start : block.stop]]
    return scores.argmax(axis=1).astype(labels.dtype), scores.max(axis=1) - staying


def _profiles(block: Block, bits: np.ndarray, *args: object) -> tuple[np.ndarray, ...]:
    return sweeps.profile_nodes(block, _flags(block, bits), *args)
