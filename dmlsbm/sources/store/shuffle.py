"""Giving a network's nodes and layers the numbers that they have in a store.

Renumbered, a block's rows can belong anywhere. So each block is dealt into parcels, one for each
range of nodes, and a range's parcels are put together when its block is needed.
"""

from collections.abc import Sequence
from functools import partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from dmlsbm.blocks import convert
from dmlsbm.blocks.contents import Blocks
from dmlsbm.execution.executor import Executor, Handle
from dmlsbm.kernels import packing
from dmlsbm.kernels.layout import Block
from dmlsbm.sources.store import arrays
from dmlsbm.sources.store.location import Location
from dmlsbm.sources.store.transaction import Transaction
from dmlsbm.sources.store.writing import in_rounds, require_shared


class _Parcels(NamedTuple):
    """Where parcels wait in the store: a file, the span in it and its checksum, for each."""

    keys: Sequence[str]
    spans: np.ndarray
    checksums: np.ndarray


def renumbered(
    transaction: Transaction,
    blocks: Blocks,
    executor: Executor,
    node_numbers: Handle,
    kept_layers: np.ndarray,
    bounds: np.ndarray,
    entries: np.ndarray,
    weighted: bool,
) -> Blocks:
    """`kept_layers` of `blocks`, with node i as `node_numbers[i]`, cut at `bounds`."""
    plan = node_numbers, np.repeat(kept_layers, blocks.channels_per_layer), bounds, weighted
    spans = list(pairwise(bounds.tolist()))
    if blocks.held:
        dealt = in_rounds("sorting ties", blocks, executor, _deal, *plan)
        parcels = zip(*dealt, strict=True)
        sources = [
            partial(_assemble, *span, weighted, own)
            for span, own in zip(spans, parcels, strict=True)
        ]
    else:
        location, folder = transaction.location, f"segments/{transaction.new_segment()}"
        files = in_rounds("sorting ties", blocks, executor, _deal_to_file, location, folder, *plan)
        keys, places, checksums = zip(*files, strict=True)
        by_range = zip(spans, np.stack(places, axis=1), np.stack(checksums, axis=1), strict=True)
        sources = [
            partial(_collect, *span, weighted, location, _Parcels(keys, own_places, own_checksums))
            for span, own_places, own_checksums in by_range
        ]
    return Blocks(sources, bounds, entries, blocks.n_layers, blocks.directed)


def _entry_type(weighted: bool) -> np.dtype:
    fields = [("channel", "u4"), ("row", "u4"), ("column", "u4"), ("weight", "f8")]
    return np.dtype(fields if weighted else fields[:3])


def _deal(
    block: Block, node_numbers: np.ndarray, kept: np.ndarray, bounds: np.ndarray, weighted: bool
) -> list[np.ndarray]:
    """The block's renumbered entries, for each range of nodes."""
    row_nodes = node_numbers[block.row_nodes]
    ranges = np.searchsorted(bounds, row_nodes, side="right") - 1
    ranges[~kept[convert.row_channels(block)]] = bounds.size - 1  # one past the last
    keys = np.repeat(ranges.astype(np.uint32), np.diff(block.row_ptr))
    order, starts = packing.bucket_order(keys, bounds.size)
    moved = block._replace(row_nodes=row_nodes, columns=node_numbers[block.columns])
    table = np.empty(order.size, _entry_type(weighted))
    for field, values in zip(table.dtype.names or (), convert.to_entries(moved), strict=False):
        table[field] = values[order]
    return np.split(table, starts[1:-1])[:-1]


def _deal_to_file(block: Block, location: Location, folder: str, *plan: Handle) -> _Parcels:
    require_shared(location, folder)
    key = f"{folder}/parcels-{block.start}"
    parcels = [arrays.compress(table) if table.size else b"" for table in _deal(block, *plan)]
    location.write(key, b"".join(parcels))
    ends = np.cumsum([0, *map(len, parcels)])
    checksums = np.array([arrays.checksum(parcel) for parcel in parcels], "S")
    return _Parcels(key, np.column_stack([ends[:-1], ends[1:]]), checksums)


def _collect(start: int, stop: int, weighted: bool, location: Location, where: _Parcels) -> Block:
    filled = np.flatnonzero(np.diff(where.spans))
    keys = [where.keys[index] for index in filled.tolist()]
    found = location.read_many(keys, where.spans[filled].tolist())
    checksums = where.checksums[filled].astype(str)
    parcels = map(partial(arrays.verified, location), keys, found, checksums)
    tables = [arrays.decompress(parcel, _entry_type(weighted)) for parcel in parcels]
    return _assemble(start, stop, weighted, tables)


def _assemble(start: int, stop: int, weighted: bool, tables: Sequence[np.ndarray]) -> Block:
    empty = np.empty(0, _entry_type(weighted))
    fields = empty.dtype.names or ()
    entries = (np.concatenate([table[field] for table in (empty, *tables)]) for field in fields)
    return convert.from_entries(start, stop, *entries)
