"""From numbered rows to blocks: order the nodes, deal out the entries, and sort each block."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain, pairwise
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from dmlsbm.blocks import convert
from dmlsbm.blocks.contents import MAX_NODES, Blocks, BlockSource, Contents, cut_nodes
from dmlsbm.engine import progress
from dmlsbm.engine.executor import Executor
from dmlsbm.engine.threads import split_evenly
from dmlsbm.errors import InputError, ResourceError
from dmlsbm.kernels import tabulating
from dmlsbm.kernels.layout import Block
from dmlsbm.sources import arrow
from dmlsbm.sources.names import name_order
from dmlsbm.sources.tables.scan import Names, Piece, Run
from dmlsbm.sources.tables.scratch import Kept, Memory, Scratch
from dmlsbm.sources.tables.vocabulary import Vocabulary

_BYTES_TO_SORT_AN_ENTRY = 80


@dataclass(frozen=True)
class Workplace:
    """Who converts a table, where arrays wait between steps, and the memory of one worker."""

    executor: Executor
    scratch: Scratch
    memory: int

    def run(self, name: str, function: Callable[..., Any], calls: Sequence[Any]) -> list[Any]:
        # Results are only references into the scratch space, and gathering them ends the
        # lineage: a worker that dies costs no more than its tasks of this step.
        results = self.executor.gather(self.executor.map(name, function, calls))
        progress.advance()
        return results

    def shares(
        self, items: Sequence[Any], costs: Sequence[int] | np.ndarray
    ) -> list[Sequence[Any]]:
        """Consecutive `items` for each thread."""
        threads = sum(worker.threads for worker in self.executor.workers())
        spans = split_evenly(np.add(costs, 1.0), threads)
        return [items[span.start : span.stop] for span in spans if span]

    @property
    def thread_memory(self) -> int:
        return self.memory // max(worker.threads for worker in self.executor.workers())


class _Nodes(NamedTuple):
    names: Names
    bounds: np.ndarray  # of the blocks
    places: list[Kept]  # for each run, the final number and the block of each of its nodes


class _Dealt(NamedTuple):
    entries: tuple[Kept, Kept]  # (channel, row, column) and weight of each, grouped by block
    starts: np.ndarray
    loops: int
    balance: int


def assemble(
    runs: list[Run],
    layers: Sequence[str],
    workplace: Workplace,
    *,
    ties: str,
    directed: bool,
    mirrored: bool | None,
    listed: pa.Array,
    keep_order: bool,
) -> Contents:
    """The network of `runs`, which are used up. It also has the nodes `listed`."""
    scratch = workplace.scratch
    call = [run.nodes for run in runs], listed, keep_order, scratch, workplace.memory
    (nodes,) = workplace.run("order-nodes", _order_nodes, [call])
    scratch.clear("names")

    rows = sum(piece.rows.shape[1] for run in runs for piece in run.pieces)
    dealt = _deal_runs(runs, nodes, layers, directed, workplace)
    runs.clear()
    scratch.clear("rows")

    loops = sum(piece.loops for piece in dealt)
    n_ties = int(sum(piece.starts[-1] for piece in dealt)) // 2
    balanced = sum(piece.balance for piece in dealt) % 2**64 == 0
    if ties != "weights" or directed or not n_ties:
        mirrored = False
    elif mirrored and not balanced:
        raise InputError(
            "mirrored (--mirrored) says that each tie is listed both ways, but some row has no "
            "mirror of equal weight. Leave it out to add rows up, or keep directions with "
            "directed (--directed)."
        )
    elif mirrored is None:
        mirrored = balanced

    scale = None if ties == "binary" else 0.5 if mirrored else 1.0
    n_channels = len(layers) * (2 if directed else 1)
    sources, entries, by_channel = _sort_blocks(dealt, nodes.bounds, scale, n_channels, workplace)
    scratch.clear("entries")

    edges = convert.layer_edges(by_channel, len(layers))
    notes = {
        "ties": ties,
        "rows": rows,
        "rows_merged": n_ties - int(edges.sum()),
        "loops_dropped": loops,
        "zeros_dropped": rows - loops - n_ties,
        "mirrored": mirrored,
    }
    blocks = Blocks(sources, nodes.bounds, entries, len(layers), directed)
    return Contents(blocks, nodes.names.load, list(layers), edges, notes)


def _order_nodes(
    of_runs: Sequence[Names], listed: pa.Array, keep_order: bool, scratch: Scratch, memory: int
) -> _Nodes:
    union = Vocabulary()
    union.encode(listed)
    n_fixed = union.size if keep_order else 0
    numbers = []
    for of_run in of_runs:
        own = union.encode(of_run.load())
        union.counts[own] += of_run.counts[:]
        numbers.append(scratch.keep("names", own))
        if 2 * union.nbytes > memory:
            raise ResourceError(
                f"The names of {union.size:,} nodes or more must fit on one worker. Give each "
                f"worker at least {2 * union.nbytes / 1e9:.1f} GB."
            )
    names, counts = union.names(), union.counts[: union.size]
    del union
    if not 0 < len(names) <= MAX_NODES:
        raise InputError(f"The input has {len(names):,} nodes. Give it 1 to {MAX_NODES:,}.")

    order = np.append(np.arange(n_fixed), n_fixed + name_order(names[n_fixed:]))
    bounds = cut_nodes(np.arange(order.size + 1), np.append(0, np.cumsum(counts[order])))
    places = np.empty((order.size, 2), np.uint32)
    places[order, 0] = np.arange(order.size)
    places[order, 1] = np.repeat(np.arange(bounds.size - 1), np.diff(bounds))
    offsets, text = arrow.to_bytes(names.take(arrow.from_numpy(order)))
    return _Nodes(
        Names(scratch.keep("nodes", offsets), scratch.keep("nodes", text), np.empty(0)),
        bounds,
        [scratch.keep("rows", places.take(own[:], axis=0)) for own in numbers],
    )


def _deal_runs(
    runs: Sequence[Run], nodes: _Nodes, layers: Sequence[str], directed: bool, workplace: Workplace
) -> list[_Dealt]:
    position = {name: index for index, name in enumerate(layers)}
    jobs = []
    for run, places in zip(runs, nodes.places, strict=True):
        positions = np.array([position[name] for name in run.layers], np.uint32)
        jobs += [(piece, places, positions) for piece in run.pieces]
    shares = workplace.shares(jobs, [piece.rows.shape[1] for piece, _, _ in jobs])
    calls = [(share, nodes.bounds.size - 1, directed, workplace.scratch) for share in shares]
    return list(chain(*workplace.run("deal-entries", _deal, calls)))


def _deal(
    jobs: Sequence[tuple[Piece, Kept, np.ndarray]], n_blocks: int, directed: bool, scratch: Scratch
) -> list[_Dealt]:
    dealt, loaded = [], None
    for piece, kept_places, layers in jobs:
        if kept_places is not loaded:
            loaded, places = kept_places, kept_places[:]
        entries, weights, starts, loops, balance = tabulating.deal(
            piece.rows[:], piece.weights[:], places, layers, n_blocks, directed
        )
        kept = scratch.keep("entries", entries), scratch.keep("entries", weights)
        dealt.append(_Dealt(kept, starts, loops, balance))
    return dealt


def _sort_blocks(
    dealt: Sequence[_Dealt],
    bounds: np.ndarray,
    scale: float | None,
    n_channels: int,
    workplace: Workplace,
) -> tuple[list[BlockSource], np.ndarray, np.ndarray]:
    """The blocks or their recipes, the entries of each, and the entries of each channel."""
    starts = np.array([piece.starts for piece in dealt], np.int64).reshape(-1, bounds.size)
    sizes = np.diff(starts.sum(axis=0))
    if (needed := sizes.max() * _BYTES_TO_SORT_AN_ENTRY) > workplace.thread_memory:
        raise ResourceError(
            f"One node has about {sizes.max():,} rows, which one thread must sort. Give workers "
            f"{needed / 1e9:.1f} GB a thread, or add up repeated rows beforehand."
        )
    # Files are read several blocks at a time, since many short reads are slow on object stores.
    at_once = max(1, workplace.thread_memory // (2 * needed + 1))
    pieces = [piece.entries for piece in dealt]
    calls = []
    for share in workplace.shares(range(sizes.size), sizes):
        ends = slice(share[0], share[-1] + 2)
        stride = 1 if isinstance(workplace.scratch, Memory) else at_once
        settings = stride, scale, n_channels, workplace.scratch
        calls.append((pieces, starts[:, ends], bounds[ends], *settings))
    sources, entries, by_channel = zip(*workplace.run("sort-blocks", _sort, calls), strict=True)
    return list(chain(*sources)), np.concatenate(entries), np.sum(by_channel, axis=0)


def _sort(
    pieces: Sequence[tuple[Kept, ...]],
    starts: np.ndarray,
    bounds: np.ndarray,
    stride: int,
    scale: float | None,
    n_channels: int,
    scratch: Scratch,
) -> tuple[list[BlockSource], list[int], np.ndarray]:
    sources, entries, by_channel = [], [], np.zeros(n_channels, np.int64)
    for number, (start, stop) in enumerate(pairwise(bounds)):
        if number % stride == 0:
            firsts, lasts = starts[:, number], starts[:, min(number + stride, bounds.size - 1)]
            held = _slices(pieces, firsts, lasts)
        own = _slices(held, starts[:, number] - firsts, starts[:, number + 1] - firsts)
        block = _block(start, stop, own, scale)
        entries.append(block.columns.size)
        by_channel += convert.channel_entries(block, n_channels)
        sources.append(block if isinstance(scratch, Memory) else _recipe(block, scratch))
    return sources, entries, by_channel


def _slices(pieces: Sequence[Any], firsts: np.ndarray, lasts: np.ndarray) -> list[Any]:
    spans = zip(pieces, firsts.tolist(), lasts.tolist(), strict=True)
    return [[array[first:last] for array in piece] for piece, first, last in spans]


def _block(start: int, stop: int, pieces: Sequence[Any], scale: float | None) -> Block:
    channels, rows, columns = (
        np.concatenate([np.empty(0, np.uint32), *(entries[:, field] for entries, _ in pieces)])
        for field in range(3)
    )
    weights = np.concatenate([np.empty(0), *(own for _, own in pieces)])
    if scale is None:
        return convert.from_entries(start, stop, channels, rows, columns)
    if not weights.size:
        return convert.from_entries(start, stop, channels, rows, columns, np.ones(rows.size))
    weights *= scale
    block = convert.from_entries(start, stop, channels, rows, columns, weights)
    if block.columns.size < scale * rows.size and (weights % scale).any():
        # Sums of fractions round differently in each order, so add them in a fixed one.
        order = np.argsort(weights)
        ordered = (array[order] for array in (channels, rows, columns, weights))
        block = convert.from_entries(start, stop, *ordered)
    if not np.isfinite(block.weights).all():
        raise InputError("The weights of a pair add up to infinity. Scale all weights down.")
    return block


def _recipe(block: Block, scratch: Scratch) -> BlockSource:
    arrays = {name: scratch.keep("blocks", getattr(block, name)) for name in Block._fields[2:]}
    return partial(_load_block, block.start, block.stop, arrays)


def _load_block(start: int, stop: int, arrays: Mapping[str, Kept]) -> Block:
    return Block(start, stop, **{name: kept[:] for name, kept in arrays.items()})
