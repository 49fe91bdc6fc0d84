"""Keeping a store that grows by appends as quick to read as one written at once."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from dmlsbm.blocks.contents import BLOCK_ENTRIES, cut_nodes
from dmlsbm.engine.executor import current_executor
from dmlsbm.sources.store import nodes, reading, writing
from dmlsbm.sources.store.manifest import Manifest, Segment
from dmlsbm.sources.store.transaction import Transaction

_FEWEST_FOLDED = 8  # segments
_LEAST_GROWTH = 4  # of the segment an entry is in, at each fold: so it is rewritten only log times
_LARGEST_BLOCK = 8 * BLOCK_ENTRIES
_STEPS = 16  # places to cut a block at
_SMALLEST_STORED = 2**14  # entries: fewer are quicker to decode than a file is to open


def fold(transaction: Transaction, manifest: Manifest) -> None:
    """Replace the newest segments by their sum, once there are many of a like size."""
    segments, location = manifest["segments"], transaction.location
    sizes = [sum(block["entries"] for block in segment["blocks"]) for segment in segments]
    for first in range(len(segments) - _FEWEST_FOLDED + 1):
        if sum(sizes[first:]) >= _LEAST_GROWTH * max(sizes[first:]):
            break
    else:
        return
    folded, bounds = segments[first:], np.array(manifest["bounds"])
    if first == 0:  # no older segment is cut at the old bounds
        grid = subdivided(bounds)
        bounds = cut_nodes(grid, reading.entries_before(segments, grid))
        manifest["bounds"] = bounds.tolist()
    bounds = stored_bounds(bounds, reading.entries_before(folded, bounds))
    layers = sorted({layer for segment in folded for layer in segment["layers"]})
    own = [{**s, "layers": np.searchsorted(layers, s["layers"]).tolist()} for s in folded]
    blocks = reading.to_blocks(location, manifest, own, bounds.tolist())  # type: ignore[arg-type]
    blocks = replace(blocks, n_layers=len(layers))
    names = partial(nodes.read_names, location, nodes.name_arrays(folded))
    executor = current_executor()
    segment, _ = writing.write_segment(transaction, blocks, executor, layers, names, "folding")
    segments[first:] = [segment]


def subdivided(bounds: np.ndarray | Sequence[int], steps: int = _STEPS) -> np.ndarray:
    """`bounds`, with each range between them cut into `steps`."""
    places = np.arange((len(bounds) - 1) * steps + 1) / steps
    return np.unique(np.interp(places, np.arange(len(bounds)), bounds).astype(np.int64))


def grown_bounds(
    bounds: Sequence[int], segments: Sequence[Segment], grid: np.ndarray, added_before: np.ndarray
) -> np.ndarray:
    """`bounds` once more nodes and entries are added; `grid` ends at the new number of nodes.

    A stored block is read once for each block that it is split among. So old ranges are cut only
    where the new entries far outnumber the old, or where a block would be too large for memory.
    """
    old_before = reading.entries_before(segments, grid)
    before = old_before + added_before
    ideal = cut_nodes(grid, before)
    size = max(before[-1] / (ideal.size - 1), _SMALLEST_STORED)
    last_has_room = np.diff(np.interp(bounds[-2:], grid, before))[0] < size
    kept = np.union1d(bounds[:-1] if last_has_room else bounds, ideal[ideal >= bounds[-1]])

    places = np.searchsorted(grid, kept)
    totals, olds = np.diff(before[places]), np.diff(old_before[places])
    pieces = np.maximum(totals // np.maximum(size, 2 * olds), np.ceil(totals / _LARGEST_BLOCK))
    goals = [
        first + total * piece / count
        for first, total, count in zip(before[places[:-1]], totals, pieces, strict=True)
        for piece in range(1, int(count))
    ]
    return np.union1d(kept, grid[np.searchsorted(before, goals)])


def stored_bounds(bounds: np.ndarray, entries_before: np.ndarray) -> np.ndarray:
    """Those of `bounds` at which to cut a segment: all, unless it is thin."""
    _, firsts = np.unique(entries_before // _SMALLEST_STORED, return_index=True)
    return np.append(bounds[firsts[firsts < bounds.size - 1]], bounds[-1])
