"""Keeping only each node's strongest edges, in layers that join most pairs of nodes."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from dmlsbm.blocks import convert
from dmlsbm.engine.job import Job
from dmlsbm.kernels.layout import Block
from dmlsbm.kernels.reweighting import row_floors


@dataclass(frozen=True, eq=False)
class Thinning:
    """In channel c, an edge stays if it is among the `counts[c]` strongest of one of its ends.

    A channel whose count is 0 is left whole. Until `measured`, only the row's own node is asked.
    """

    counts: np.ndarray
    floors: np.ndarray | None = None  # thinned channels x nodes, for the ends in the columns

    def measured(self, job: Job) -> Self:
        floors = np.hstack(job.map("weight-floors", _floors, self.counts))
        if job.blocks.directed:
            floors = floors[np.arange(len(floors)) ^ 1]
        return replace(self, floors=floors)

    def __call__(self, block: Block) -> Block:
        if not block.weights.size:
            return block
        floors = np.repeat(row_floors(block, self.counts), np.diff(block.row_ptr))
        if self.floors is not None:
            slots = _slots(block, self.counts).repeat(np.diff(block.row_ptr))
            floors = np.minimum(floors, self.floors[slots, block.columns])
        return convert.keep_entries(block, abs(block.weights) >= floors)


def _slots(block: Block, counts: np.ndarray) -> np.ndarray:
    """Each row's place among the thinned channels."""
    return (np.cumsum(counts > 0) - 1)[block.channels].repeat(np.diff(block.channel_ptr))


def _floors(block: Block, counts: np.ndarray) -> np.ndarray:
    floors = np.zeros((np.count_nonzero(counts), block.stop - block.start))
    rows = np.flatnonzero(values := row_floors(block, counts))
    floors[_slots(block, counts)[rows], block.row_nodes[rows] - block.start] = values[rows]
    return floors
