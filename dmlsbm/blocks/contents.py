"""A whole network as blocks, with its names."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from dmlsbm.blocks.names import Names, as_numpy
from dmlsbm.kernels.layout import Block

MAX_NODES = 2**31 - 1
BLOCK_ENTRIES = 2**21  # 8 MB of columns: large against a task's overhead, small against memory
_SMALLEST_BLOCK = 2**16  # below this a second thread costs more than it saves
_NODE_COST = 4  # in entries: bounds the nodes of a block, for which passes keep dense scratch

# A block, or a small picklable recipe that any worker can run, as often as needed, to get it.
BlockSource = Block | Callable[[], Block]


@dataclass(frozen=True, eq=False)
class Blocks:
    """Blocks that cover the nodes in order. Block b holds nodes bounds[b] to bounds[b + 1]."""

    sources: Sequence[BlockSource]
    bounds: np.ndarray
    entries: np.ndarray  # of each block; for a recipe, an estimate will do
    n_layers: int
    directed: bool

    @classmethod
    def in_memory(cls, blocks: Sequence[Block], n_layers: int, directed: bool) -> Blocks:
        bounds = np.array([0, *(block.stop for block in blocks)])
        entries = np.array([block.columns.size for block in blocks])
        return cls(list(blocks), bounds, entries, n_layers, directed)

    @property
    def n_nodes(self) -> int:
        return int(self.bounds[-1])

    @property
    def held(self) -> bool:
        """Whether every block is in this process's memory."""
        return all(isinstance(source, Block) for source in self.sources)

    @property
    def channels_per_layer(self) -> int:
        return 2 if self.directed else 1

    @property
    def n_channels(self) -> int:
        return self.n_layers * self.channels_per_layer


@dataclass(frozen=True, eq=False)
class Contents:
    """What every source produces, and what a `Network` wraps."""

    blocks: Blocks
    nodes: Names | Callable[[], Names]  # a function where they are slow to load
    layer_names: Sequence[Any]
    layer_edges: np.ndarray | None = None  # ties in each layer, if known without a pass
    notes: Mapping[str, Any] = field(default_factory=dict)  # JSON-ready: "loops_dropped", ...
    # A hash of each layer's event times, which tells a repeated log from new events of old pairs.
    layer_stamps: np.ndarray | None = None

    def compact_names(self) -> Names:
        """The nodes' names in the form in which they are held."""
        return self.nodes() if callable(self.nodes) else self.nodes

    def node_names(self) -> np.ndarray:
        return as_numpy(self.compact_names())


def cut_nodes(
    grid: np.ndarray, entries_before: np.ndarray, block_entries: int | None = None, least: int = 0
) -> np.ndarray:
    """Bounds of blocks of about equal work, chosen among the node numbers in `grid`.

    `grid` ascends from 0 to n, and `entries_before[i]` entries lie in rows before `grid[i]`.
    Without `block_entries` the size suits the network, and is `least` or more if it can be.
    """
    work = entries_before + _NODE_COST * grid
    if block_entries is None:
        block_entries = int(
            np.clip(max(work[-1] // 64, min(least, work[-1] // 4)), _SMALLEST_BLOCK, BLOCK_ENTRIES)
        )
    count = max(1, round(work[-1] / block_entries))
    cuts = np.searchsorted(work, np.arange(1, count) * (work[-1] / count))
    return np.unique([0, *grid[cuts], grid[-1]]).astype(np.int64)
