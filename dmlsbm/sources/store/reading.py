"""From a manifest to blocks that load when a worker needs them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from itertools import accumulate, pairwise
from typing import NamedTuple

import numpy as np

from dmlsbm.blocks.contents import Blocks, Contents
from dmlsbm.blocks.convert import from_rows, weights_of
from dmlsbm.kernels import stored
from dmlsbm.kernels.layout import NO_WEIGHTS, Block
from dmlsbm.sources.store import arrays, nodes
from dmlsbm.sources.store.location import Location
from dmlsbm.sources.store.manifest import Manifest, Segment, StoredBlock


class _Part(NamedTuple):
    """A stored block that has some of a working block's nodes."""

    start: int
    stop: int
    record: StoredBlock
    channels: np.ndarray  # the store's number for each channel of the segment


@dataclass(frozen=True)
class _Loader:
    location: Location
    n_nodes: int
    binary: bool

    def __call__(self, start: int, stop: int, parts: Sequence[_Part]) -> Block:
        records = [(part.record["index"], part.record["weights"]) for part in parts]
        wanted = [array for pair in records for array in pair if array]
        values = iter(arrays.read_arrays(self.location, wanted))
        blocks = [
            self._unpack(part, next(values), next(values) if weights else NO_WEIGHTS)
            for part, (_, weights) in zip(parts, records, strict=True)
        ]
        if len(blocks) == 1 and blocks[0][:2] == (start, stop) and _in_order(blocks[0].channels):
            return blocks[0]
        return _merge(blocks, start, stop, self.binary)

    def _unpack(self, part: _Part, index: np.ndarray, weights: np.ndarray) -> Block:
        n_channels, n_rows = part.record["channels"], part.record["rows"]
        n_entries = part.record["entries"]
        sizes = n_channels, n_channels + 1, n_rows, n_rows + 1, n_entries
        pieces = [index[first:last] for first, last in pairwise(accumulate(sizes, initial=0))]
        if not (
            tuple(map(len, pieces)) == sizes
            and weights.size in (0, n_entries)
            and stored.is_sound(part.start, part.stop, *pieces, part.channels.size, self.n_nodes)
        ):
            key = f"{part.record['index']['path']}/c.0"
            raise arrays.damaged(self.location, key, "holds an index that is out of range")
        own_channels, channel_ptr, row_nodes, row_ptr, columns = pieces
        channels = part.channels[own_channels]
        return Block(
            part.start, part.stop, channels, channel_ptr, row_nodes, row_ptr, columns, weights
        )


def to_contents(location: Location, manifest: Manifest) -> Contents:
    blocks = to_blocks(location, manifest, manifest["segments"], manifest["bounds"])
    names = partial(nodes.read_names, location, nodes.name_arrays(manifest["segments"]))
    layers = manifest["layers"]
    edges = np.array([layer["edges"] for layer in layers], np.int64)
    return Contents(blocks, names, [layer["name"] for layer in layers], edges, manifest["notes"])


def to_blocks(
    location: Location, manifest: Manifest, segments: Sequence[Segment], bounds: Sequence[int]
) -> Blocks:
    """The sum of `segments`, cut at `bounds`."""
    cuts = np.array(bounds, np.int64)
    parts: list[list[_Part]] = [[] for _ in cuts[1:]]
    for segment in segments:
        channels = layer_channels(segment["layers"], manifest["directed"])
        firsts = np.searchsorted(cuts, segment["bounds"][:-1], side="right") - 1
        lasts = np.searchsorted(cuts, segment["bounds"][1:])
        spans = pairwise(segment["bounds"])
        for span, record, first, last in zip(spans, segment["blocks"], firsts, lasts, strict=True):
            for own in parts[first:last] if record["entries"] else ():
                own.append(_Part(*span, record, channels))
    load = _Loader(location, manifest["bounds"][-1], manifest["binary"])
    spans = pairwise(cuts.tolist())
    sources = [partial(load, *span, own) for span, own in zip(spans, parts, strict=True)]
    entries = np.diff(entries_before(segments, cuts))
    return Blocks(sources, cuts, entries, len(manifest["layers"]), manifest["directed"])


def layer_channels(layers: Sequence[int] | np.ndarray, directed: bool) -> np.ndarray:
    """The channels of `layers`, in order."""
    width = 1 + directed
    return (np.asarray(layers)[:, None] * width + np.arange(width)).ravel().astype(np.uint32)


def entries_before(segments: Sequence[Segment], places: np.ndarray) -> np.ndarray:
    """How many entries lie before each of these nodes, if those of a block are spread evenly."""
    total = np.zeros(places.size)
    for segment in segments:
        counts = np.cumsum([0, *(block["entries"] for block in segment["blocks"])])
        total += np.interp(places, segment["bounds"], counts)
    return total.astype(np.int64)


def _in_order(channels: np.ndarray) -> bool:
    return bool((channels[1:] > channels[:-1]).all())


def _merge(blocks: Sequence[Block], start: int, stop: int, binary: bool) -> Block:
    """One block of nodes `start` to `stop` from several, whose channels are in any order."""
    none = np.empty(0, np.uint32)
    runs, row_ptr, n_rows, n_entries = [np.empty((3, 0), np.int64)], [np.zeros(1, np.uint32)], 0, 0
    for block in blocks:
        rows = block.channel_ptr + np.int64(n_rows)
        runs.append(np.array([block.channels, rows[:-1], rows[1:]]))
        row_ptr.append(block.row_ptr[1:] + np.uint32(n_entries))
        n_rows, n_entries = n_rows + block.row_nodes.size, n_entries + block.columns.size
    table = np.hstack(runs)
    table = table.take(table[0].argsort(kind="stable"), axis=1)

    weights = NO_WEIGHTS
    if not binary and not _in_order(table[0]):  # sums may need more digits than their terms
        weights = np.concatenate([weights_of(block) for block in blocks], dtype=np.float64)
    elif any(block.weights.size for block in blocks):
        weights = np.concatenate([weights_of(block) for block in blocks])
    row_nodes = np.concatenate([none, *(block.row_nodes for block in blocks)])
    columns = np.concatenate([none, *(block.columns for block in blocks)])
    joined = row_nodes, np.concatenate(row_ptr), columns, weights
    return from_rows(start, stop, *stored.merge_runs(table, *joined, start, stop))
