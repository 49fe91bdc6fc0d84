"""Counting the edges between groups, into sparse tables. A node with the label k is in no group."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from dmlsbm.engine.executor import Handle
from dmlsbm.engine.job import Share, total
from dmlsbm.engine.view import View
from dmlsbm.kernels import counting, degrees
from dmlsbm.kernels.counting import Arrays
from dmlsbm.kernels.layout import Block
from dmlsbm.labels import compact

DENSE_CELLS = 2**20  # up to this many, a thread counts into a full table
PENDING_CELLS = 2**19  # a thread lists this many, or as many as it has, before adding them up
_WORTH_RECOUNTING = 0.2  # the share of nodes moved
_WORTH_SORTING_APART = 2**13  # cells


@dataclass(frozen=True, eq=False)
class Table:
    """The weight between each two groups in each channel, where it is not 0.

    Cells are in order of group, partner and channel, and group <= partner, so each edge is in one
    cell. In a directed layer's second channel the edges go from partner to group.
    """

    groups: np.ndarray
    partners: np.ndarray
    channels: np.ndarray
    weights: np.ndarray
    k: int
    transposes: np.ndarray

    @classmethod
    def of(
        cls, cells: Arrays, k: int, transposes: np.ndarray, numbers: np.ndarray | None = None
    ) -> Table:
        """From cells in any order, whose groups are renumbered by `numbers`."""
        numbers = np.arange(k + 1) if numbers is None else numbers
        cells = counting.canonical(cells, numbers.astype(np.uint32), k, transposes)
        return cls.sorted(counting.summed(cells, k, transposes.size), k, transposes)

    @classmethod
    def sorted(cls, cells: Arrays, k: int, transposes: np.ndarray) -> Table:
        return cls(*cells, k, transposes)

    @property
    def cells(self) -> Arrays:
        return self.groups, self.partners, self.channels, self.weights

    def __add__(self, other: Table) -> Table:
        return self.sorted(counting.added(self.cells, other.cells), self.k, self.transposes)

    def __sizeof__(self) -> int:
        return sum(array.nbytes for array in self.cells)

    def renumbered(self, numbers: np.ndarray, k: int) -> Table:
        """Group a becomes `numbers[a]`. Groups may merge, and those that become `k` are dropped."""
        steady = counting.count_up(numbers := numbers.astype(np.uint32))
        if self.weights.size < _WORTH_SORTING_APART or steady.mean() < 3 / 4:
            return Table.of(self.cells, k, self.transposes, numbers)
        # The cells between groups that keep their order are in order still.
        others = self.selected(np.flatnonzero(~(steady[self.groups] & steady[self.partners])))
        kept = counting.canonical(self.cells, np.where(steady, numbers, k), k, self.transposes)
        table = self.sorted(kept, k, self.transposes)
        return table + Table.of(others.cells, k, self.transposes, numbers)

    def scaled(self, scales: np.ndarray) -> Table:
        if (scales == 1).all():
            return self
        return replace(self, weights=self.weights * scales[self.channels])

    def pooled(self, slices: int) -> Table:
        """The sum over the layers, each of which has `slices` channels: 1, 2 or 4."""
        if slices == self.transposes.size:
            return self
        return self.sorted(counting.pooled(self.cells, slices), self.k, self.transposes[:slices])

    def selected(self, chosen: np.ndarray) -> Table:
        groups, partners, channels, weights = (array[chosen] for array in self.cells)
        return Table(groups, partners, channels, weights, self.k, self.transposes)

    def both_ways(self) -> Arrays:
        """Cells in order, with each edge under both of its groups."""
        back = self.partners, self.groups, self.transposes[self.channels], self.weights
        return counting.added(self.cells, counting.summed(back, self.k, self.transposes.size))

    def dense(self) -> np.ndarray:
        """[c, a, b]: the weight of the entries from group a to group b."""
        table = np.zeros((self.transposes.size, self.k, self.k))
        table[self.channels, self.groups, self.partners] = self.weights
        table[self.transposes[self.channels], self.partners, self.groups] += self.weights
        return table

    @cached_property
    def degrees(self) -> np.ndarray:
        """[a, c]: the summed degrees of group a in channel c."""
        return counting.group_degrees(self.cells, self.k, self.transposes)


class Counts(NamedTuple):
    edges: Table  # before the view's scale factors, so that sums and differences are exact
    damped: np.ndarray  # [a, c]: Σ factor * degree in c over the members; no columns if no factors


def count_edges(
    view: View, labels: np.ndarray, k: int, factors: Handle = None, times: np.ndarray | None = None
) -> Counts:
    """The edges between the groups. With `times`, channel c has the labels `labels[times[c]]`."""
    return _count(view, "count-groups", np.atleast_2d(labels), k, factors, times, changes=False)


def recount_edges(
    view: View, counts: Counts, old: np.ndarray, new: np.ndarray, factors: Handle = None
) -> Counts:
    """`count_edges` of the labels `new`, from that of `old`."""
    moved, k = np.count_nonzero(old != new), counts.edges.k
    if moved > _WORTH_RECOUNTING * view.active.size:
        return count_edges(view, new, k, factors)
    if not moved:
        return counts
    change = _count(view, "count-moves", np.stack([old, new]), k, factors, None, changes=True)
    return Counts(counts.edges + change.edges, change.damped)


def _count(
    view: View,
    name: str,
    labels: np.ndarray,
    k: int,
    factors: Handle,
    times: np.ndarray | None,
    changes: bool,
) -> Counts:
    view.job.localise()
    times = np.where(view.scales != 0, 0 if times is None else times, -1)
    dense = times.size * (k + 1) ** 2 <= min(DENSE_CELLS, view.entries // 4)
    args = view.send(compact(labels, k)), k, times, view.transposes, view.scales, factors
    shares = view.job.executor.gather(view.run(name, _count_share, *args, changes, dense))
    return Counts(*map(total, zip(*shares, strict=True)))


def _count_share(
    share: Share,
    labels: np.ndarray,
    k: int,
    times: np.ndarray,
    transposes: np.ndarray,
    scales: np.ndarray,
    factors: np.ndarray | None,
    changes: bool,
    dense: bool,
) -> tuple[Table, np.ndarray]:
    def count(blocks: Iterator[Block]) -> tuple[Table, np.ndarray]:
        table = np.zeros((times.size, k + 1, k + 1) if dense else (0, 0, 0))
        damped = np.zeros((k + 1, 0 if factors is None else times.size))

        def cells() -> Iterator[Arrays]:
            for block in blocks:
                if factors is not None:
                    rows = degrees.row_degrees(block, scales)
                    counting.add_damped_degrees(block, labels[-1], factors, rows, damped)
                if changes:
                    yield counting.count_changes(block, labels, times, table)
                elif dense:
                    counting.add_counts(block, labels, times, table)
                else:
                    yield counting.list_counts(block, labels, times, k)
            channels, groups, partners = (axis.astype(np.uint32) for axis in table.nonzero())
            yield groups, partners, channels, table[channels, groups, partners]

        return _add_up(cells(), k, transposes), damped[:k]

    edges, damped = map(total, zip(*share.on_threads(count), strict=True))
    return edges, damped


def _add_up(lists: Iterable[Arrays], k: int, transposes: np.ndarray) -> Table:
    """In batches, so that memory follows the size of the sum and not that of the lists."""

    def batch() -> list[Table]:
        groups, partners, channels, weights = map(np.concatenate, zip(*pending, strict=True))
        pending.clear()
        return [total([Table.of((groups, partners, channels, weights), k, transposes), *done])]

    done: list[Table] = []
    pending: list[Arrays] = []
    size = 0
    for cells in lists:
        if size > max(PENDING_CELLS, sum(table.weights.size for table in done)):
            done, size = batch(), 0
        pending.append(cells)
        size += cells[0].size
    return batch()[0]
