"""From blocks to a segment, written by the workers that make the blocks."""

import json
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

import numpy as np

from dmlsbm.blocks.contents import Blocks, Contents
from dmlsbm.engine import progress
from dmlsbm.engine.executor import Executor, Handle
from dmlsbm.engine.job import Job, executor_for
from dmlsbm.errors import StoreError
from dmlsbm.kernels import stored
from dmlsbm.kernels.layout import Block
from dmlsbm.sources.store import nodes
from dmlsbm.sources.store.arrays import Array, write_array
from dmlsbm.sources.store.location import Location
from dmlsbm.sources.store.manifest import GROUP_FILE, Layer, Manifest, Segment, StoredBlock
from dmlsbm.sources.store.transaction import Transaction
from dmlsbm.wording import to_json

_MOST_ROUNDS = 20  # steps of the progress bar, and the share of the work that a dead worker loses
_FEWEST_BLOCKS_A_THREAD = 16  # in a round, at the end of which threads wait for each other


@dataclass
class Tally:
    """What some blocks hold in each layer."""

    entries: np.ndarray
    digests: np.ndarray
    weighted: bool

    @classmethod
    def of(cls, block: Block, n_layers: int, directed: bool) -> Tally:
        layers = block.channels // (1 + directed)
        entries, digests = np.zeros(n_layers, np.int64), np.zeros(n_layers, np.uint64)
        np.add.at(entries, layers, np.diff(block.row_ptr[block.channel_ptr]))
        sent = block.channels % (1 + directed) == 0  # with the transpose, direction would be lost
        digests[layers[sent]] = stored.channel_digests(*block[3:])[sent]
        return cls(entries, digests, block.weights.size > 0)

    def __add__(self, other: Tally) -> Tally:
        weighted = self.weighted or other.weighted
        return Tally(self.entries + other.entries, self.digests + other.digests, weighted)

    def stamped(self, contents: Contents) -> Tally:
        stamps = contents.layer_stamps
        return self if stamps is None else replace(self, digests=self.digests + stamps)

    def digest(self, layer: int) -> list[str]:
        """The layer's digest, or none if it is empty."""
        return [f"{self.digests[layer]:016x}"] if self.entries[layer] else []


def on_worker(executor: Executor, function: Callable[..., Any], *args: Any) -> Handle:
    """Names are dealt with there, as millions of them are too much for a small client."""
    return executor.map(function.__name__.strip("_"), function, [args])[0]


def in_rounds(
    stage: str, blocks: Blocks, executor: Executor, function: Callable[..., Any], *args: Any
) -> list[Any]:
    """`function(block, *args)` for each block, in several passes so that progress shows."""
    count, threads = len(blocks.sources), sum(worker.threads for worker in executor.workers())
    rounds = int(np.clip(count // (threads * _FEWEST_BLOCKS_A_THREAD), 1, _MOST_ROUNDS))
    results = []
    with progress.stage(stage, rounds):
        for first, last in pairwise(count * step // rounds for step in range(rounds + 1)):
            some = replace(
                blocks,
                sources=blocks.sources[first:last],
                bounds=blocks.bounds[first : last + 1],
                entries=blocks.entries[first:last],
            )
            with Job(some, executor=executor) as job:
                results += job.map(stage.replace(" ", "-"), function, *args)
    return results


def write_new(transaction: Transaction, contents: Contents) -> Manifest:
    """Write `contents` as the only segment of a store."""
    blocks, names = contents.blocks, layer_names(contents)
    layers = list(range(blocks.n_layers))
    segment, tally = write_segment(
        transaction, blocks, executor_for(blocks), layers, contents.nodes
    )
    tally = tally.stamped(contents)
    return Manifest(
        directed=bool(blocks.directed),
        binary=not tally.weighted and contents.notes.get("ties", "binary") == "binary",
        bounds=segment["bounds"],
        layers=[
            Layer(name=name, edges=int(tally.entries[layer]) // 2, digests=tally.digest(layer))
            for layer, name in enumerate(names)
        ],
        segments=[segment],
        notes=as_json(contents.notes),
        writes=[],
    )


def write_segment(
    transaction: Transaction,
    blocks: Blocks,
    executor: Executor,
    layers: Sequence[int],
    node_names: nodes.NameSource | Handle,
    stage: str = "writing blocks",
) -> tuple[Segment, Tally]:
    name, location = transaction.new_segment(), transaction.location
    folder = f"segments/{name}"
    (names,) = executor.gather([on_worker(executor, _write_names, node_names, location, folder)])
    shape = blocks.n_layers, blocks.directed
    records, tallies = zip(
        *in_rounds(stage, blocks, executor, _write_block, location, folder, *shape), strict=True
    )
    bounds = blocks.bounds.tolist()
    segment = Segment(
        name=name, layers=list(layers), bounds=bounds, blocks=list(records), nodes=names
    )
    return segment, sum(tallies[1:], tallies[0])


def layer_names(contents: Contents) -> list[Any]:
    """Numbers stay numbers; any other name becomes text."""
    names = [name.item() if isinstance(name, np.number) else name for name in contents.layer_names]
    return [
        name if type(name) is int or (type(name) is float and math.isfinite(name)) else text
        for name, text in zip(names, nodes.distinct_texts(names, "layer"), strict=True)
    ]


def as_json(notes: Mapping[str, Any]) -> dict[str, Any]:
    """`notes` as they will be read back."""
    return json.loads(to_json(dict(notes)))


def require_shared(location: Location, folder: str) -> None:
    if location.read(f"{folder}/{GROUP_FILE}") is None:
        raise StoreError(
            f"A worker cannot see the store {location}. Put it where the client and all workers "
            "can reach it: on a shared file system, or at a URL such as s3://bucket/net.zarr."
        )


def _write_names(source: nodes.NameSource, location: Location, folder: str) -> Array | None:
    require_shared(location, folder)
    names = nodes.storable(source)
    return write_array(location, f"{folder}/nodes", names) if len(names) else None


def _write_block(
    block: Block, location: Location, folder: str, n_layers: int, directed: bool
) -> tuple[StoredBlock, Tally]:
    require_shared(location, folder)
    index = np.concatenate(block[2:7], dtype=np.uint32)
    record = StoredBlock(
        channels=block.channels.size,
        rows=block.row_nodes.size,
        entries=block.columns.size,
        index=write_array(location, f"{folder}/index-{block.start}", index),
        weights=None,
    )
    if block.weights.size:
        record["weights"] = write_array(location, f"{folder}/weights-{block.start}", block.weights)
    return record, Tally.of(block, n_layers, directed)
