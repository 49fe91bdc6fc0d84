"""A network on its way into an existing store, whose numbers its nodes must take.

Renumbered, a block's rows can belong anywhere. So each block is dealt into parcels, one for each
range of nodes, and a range's parcels are put together when its block is needed.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise
from operator import getitem
from typing import Any, NamedTuple

import numpy as np

from dmlsbm.blocks import convert
from dmlsbm.blocks.contents import Blocks, Contents
from dmlsbm.engine import progress
from dmlsbm.engine.executor import Executor, Handle
from dmlsbm.engine.job import Job, executor_for
from dmlsbm.kernels import packing
from dmlsbm.kernels.layout import Block
from dmlsbm.sources.store import arrays, folding, nodes
from dmlsbm.sources.store.location import Location
from dmlsbm.sources.store.manifest import Manifest
from dmlsbm.sources.store.transaction import Transaction
from dmlsbm.sources.store.writing import Tally, in_rounds, on_worker, require_shared


@dataclass
class Batch:
    blocks: Blocks
    executor: Executor
    node_numbers: Handle  # in the store, of each of the batch's nodes
    new_nodes: Handle
    n_new_nodes: int
    tally: Tally
    grid: np.ndarray  # the places where a block of the store may end
    before: np.ndarray  # the batch's entries before each of those

    @classmethod
    def survey(cls, contents: Contents, location: Location, base: Manifest) -> Batch:
        """Match the nodes and count the ties, writing nothing."""
        blocks, executor = contents.blocks, executor_for(contents.blocks)
        with progress.stage("matching nodes"), Job(blocks, executor=executor) as job:
            stored_names = nodes.name_arrays(base["segments"])
            matched = on_worker(executor, nodes.match, contents.nodes, location, stored_names)
            numbers, new_nodes = (on_worker(executor, getitem, matched, part) for part in (0, 1))
            (n_new,) = executor.gather([on_worker(executor, len, new_nodes)])
            n_old = base["bounds"][-1]
            new_bounds = folding.subdivided([n_old, n_old + n_new], len(blocks.sources))
            grid = folding.subdivided(np.union1d(base["bounds"], new_bounds))
            tally, cells = job.sum(
                "survey", _count, numbers, grid, blocks.n_layers, blocks.directed
            )
        before = np.append(0, np.cumsum(cells))
        return cls(
            blocks, executor, numbers, new_nodes, n_new, tally.stamped(contents), grid, before
        )

    def renumbered(self, transaction: Transaction, layers: list[int], bounds: np.ndarray) -> Blocks:
        """The ties of `layers` between the store's nodes, cut at some of `bounds`."""
        blocks, weighted = self.blocks, self.tally.weighted
        bounds = folding.stored_bounds(bounds, np.interp(bounds, self.grid, self.before))
        kept = np.isin(np.arange(blocks.n_channels) // blocks.channels_per_layer, layers)
        plan = self.node_numbers, kept, bounds, weighted
        deal = partial(in_rounds, "sorting ties", blocks, self.executor)
        parcels: Any
        if blocks.held:
            gather, parcels = partial(_assemble), zip(*deal(_deal, *plan), strict=True)
        else:
            location, folder = transaction.location, f"segments/{transaction.new_segment()}"
            keys, spans, checksums = zip(*deal(_deal_to_file, location, folder, *plan), strict=True)
            gather = partial(_collect, location)
            parcels = map(
                partial(_Parcels, keys), np.stack(spans, 1), np.stack(checksums, 1), strict=True
            )
        ranges = zip(pairwise(bounds.tolist()), parcels, strict=True)
        sources = [partial(gather, *span, weighted, own) for span, own in ranges]
        entries = np.diff(np.interp(bounds, self.grid, self.before))
        return replace(blocks, sources=sources, bounds=bounds, entries=entries)


class _Counts(NamedTuple):
    tally: Tally
    cells: np.ndarray  # entries between the places of a grid

    def __add__(self, other: Any) -> _Counts:
        return _Counts(self.tally + other.tally, self.cells + other.cells)


class _Parcels(NamedTuple):
    """Where a range's parcels wait: for each, a file, a span in it and a checksum."""

    keys: Sequence[str]
    spans: np.ndarray
    checksums: np.ndarray


def _moved(block: Block, node_numbers: np.ndarray) -> Block:
    """`block` renumbered, which leaves it out of order."""
    rows, columns = node_numbers.take(block.row_nodes), node_numbers.take(block.columns)
    return block._replace(row_nodes=rows, columns=columns)


def _count(
    block: Block, node_numbers: np.ndarray, grid: np.ndarray, n_layers: int, directed: bool
) -> _Counts:
    block = _moved(block, node_numbers)
    places = np.searchsorted(grid, block.row_nodes, side="right") - 1
    cells = np.bincount(places, np.diff(block.row_ptr), grid.size - 1)
    return _Counts(Tally.of(block, n_layers, directed), cells)


def _entry_type(weighted: bool) -> np.dtype:
    fields = [("channel", "u4"), ("row", "u4"), ("column", "u4"), ("weight", "f8")]
    return np.dtype(fields if weighted else fields[:3])


def _deal(
    block: Block, node_numbers: np.ndarray, kept: np.ndarray, bounds: np.ndarray, weighted: bool
) -> list[np.ndarray]:
    """The block's renumbered entries, for each range of nodes."""
    block = _moved(block, node_numbers)
    ranges = np.searchsorted(bounds, block.row_nodes, side="right") - 1
    ranges[~kept[convert.row_channels(block)]] = bounds.size - 1  # one past the last
    keys = np.repeat(ranges.astype(np.uint32), np.diff(block.row_ptr))
    order, starts = packing.bucket_order(keys, bounds.size)
    table = np.empty(order.size, _entry_type(weighted))
    for field, values in zip(table.dtype.names or (), convert.to_entries(block), strict=False):
        table[field] = values[order]
    return np.split(table, starts[1:-1])[:-1]


def _deal_to_file(
    block: Block, location: Location, folder: str, *plan: Any
) -> tuple[str, np.ndarray, np.ndarray]:
    require_shared(location, folder)
    key = f"{folder}/parcels-{block.start}"
    parcels = [arrays.compress(table) if table.size else b"" for table in _deal(block, *plan)]
    location.write(key, b"".join(parcels))
    ends = np.cumsum([0, *map(len, parcels)])
    checksums = np.array([arrays.checksum(parcel) for parcel in parcels], "S")
    return key, np.column_stack([ends[:-1], ends[1:]]), checksums


def _collect(location: Location, start: int, stop: int, weighted: bool, where: _Parcels) -> Block:
    filled = np.flatnonzero(np.diff(where.spans))
    keys = [where.keys[index] for index in filled.tolist()]
    found = location.read_many(keys, where.spans[filled].tolist())
    checksums = where.checksums[filled].astype(str)
    parcels = map(partial(arrays.verified, location), keys, found, checksums, strict=True)
    tables = [arrays.decompress(parcel, _entry_type(weighted)) for parcel in parcels]
    return _assemble(start, stop, weighted, tables)


def _assemble(start: int, stop: int, weighted: bool, tables: Sequence[np.ndarray]) -> Block:
    empty = np.empty(0, _entry_type(weighted))
    fields = empty.dtype.names or ()
    entries = (np.concatenate([table[field] for table in (empty, *tables)]) for field in fields)
    return convert.from_entries(start, stop, *entries)
