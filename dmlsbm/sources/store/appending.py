"""Adding layers, nodes and late ties to a store, as one more segment."""

import copy
from dataclasses import dataclass
from typing import Any

import numpy as np

from dmlsbm.blocks import convert
from dmlsbm.blocks.contents import MAX_NODES, Contents
from dmlsbm.errors import InputError
from dmlsbm.execution import progress
from dmlsbm.execution.job import Job
from dmlsbm.kernels.layout import Block
from dmlsbm.sources.names import name_order
from dmlsbm.sources.store import folding, nodes, reading, shuffle, writing
from dmlsbm.sources.store.location import Location
from dmlsbm.sources.store.manifest import Layer, Manifest
from dmlsbm.sources.store.transaction import Transaction
from dmlsbm.sources.store.writing import Tally

_SETTINGS = ("ties", "every", "start")  # the notes that hold for the whole store
_NO_COINCIDENCE = 16  # ties: this many do not come again in the same layers by chance


@dataclass
class _Survey:
    """What is to be appended, in the store's numbering of the nodes."""

    tally: Tally
    entries: np.ndarray  # between the places of a grid

    def __add__(self, other: "_Survey") -> "_Survey":
        return _Survey(self.tally + other.tally, self.entries + other.entries)


def append_to(
    transaction: Transaction, base: Manifest, contents: Contents
) -> tuple[Manifest, dict[str, Any]]:
    """The manifest with `contents` added, which is `base` if that adds nothing; and a report."""
    location, blocks, names = transaction.location, contents.blocks, writing.layer_names(contents)
    _check_settings(location, base, contents)
    executor = writing.executor_for(blocks)
    with progress.stage("matching nodes"), Job(blocks, executor=executor) as job:
        numbers, new_nodes = _match_nodes(location, base, contents)
        grid = _grid(base["bounds"], len(new_nodes), len(blocks.sources))
        sent = executor.put(numbers)
        survey = job.sum("survey", _survey, sent, grid, blocks.n_layers, blocks.directed)

    known = {str(layer["name"]): layer for layer in base["layers"]}
    earlier = [known.get(str(name)) for name in names]
    repeated = _repeated(earlier, survey.tally)
    kept = (survey.tally.entries > 0) & ~repeated
    late = [name for name, old, keep in zip(names, earlier, kept, strict=True) if old and keep]
    unchanged = not kept.any() and all(earlier) and not len(new_nodes)
    report = {
        "repeat": unchanged,
        "new_nodes": len(new_nodes),
        "new_layers": earlier.count(None),
        "new_edges": 0,
        "repeated_layers": [names[layer] for layer in np.flatnonzero(repeated)],
    }
    if unchanged:
        return base, report
    if late and "ties" not in contents.notes and names == list(range(len(names))):
        raise InputError(
            f"The layers to append are just numbered from 0, and the store {location} already has "
            f"a layer {late[0]}. Give them names: new ones for new layers, or the store's, as "
            "text, to add ties to its layers."
        )

    manifest = copy.deepcopy(base)
    manifest["binary"] = _stays_binary(location, base, contents, survey.tally.weighted)
    notes = base["notes"] if "ties" in base["notes"] else writing.as_json(contents.notes)
    manifest["notes"] = {key: notes[key] for key in _SETTINGS if key in notes}
    positions = _place_layers(manifest, names)
    for layer in np.flatnonzero(kept).tolist():
        record = manifest["layers"][positions[layer]]
        record["digests"] += survey.tally.digest(layer)
        record["edges"] += int(survey.tally.entries[layer]) // 2

    before = np.append(0, np.cumsum(survey.entries))
    bounds = folding.grown_bounds(base["bounds"], base["segments"], grid, before)
    manifest["bounds"] = bounds.tolist()
    bounds = folding.stored_bounds(bounds, np.interp(bounds, grid, before))
    entries = np.diff(np.interp(bounds, grid, before))
    added = shuffle.renumbered(
        transaction, blocks, executor, sent, kept, bounds, entries, survey.tally.weighted
    )
    segment, _ = writing.write_segment(transaction, added, executor, positions, new_nodes)
    manifest["segments"].append(segment)
    if late:
        _recount(location, manifest, [positions[layer] for layer in np.flatnonzero(kept)])
    folding.fold(transaction, manifest)
    return manifest, {**report, "new_edges": _n_edges(manifest) - _n_edges(base)}


def _check_settings(location: Location, base: Manifest, contents: Contents) -> None:
    if contents.blocks.directed != base["directed"]:
        kind, way = ("directed", "with") if base["directed"] else ("undirected", "without")
        raise InputError(
            f"The store {location} is {kind}, and the network to append is not. Read it {way} "
            "directed=True (--directed)."
        )
    old, new = base["notes"], writing.as_json(contents.notes)
    for key in _SETTINGS if "ties" in old and "ties" in new else ():
        if old.get(key) != new.get(key):
            raise InputError(
                f"The store {location} was made with {key}={old.get(key)!r}, but the network to "
                f"append has {key}={new.get(key)!r}. Read it with the same weight and time "
                "options as the store's first input."
            )


def _stays_binary(location: Location, base: Manifest, contents: Contents, weighted: bool) -> bool:
    if not base["binary"] or (not weighted and contents.notes.get("ties", "binary") == "binary"):
        return base["binary"]
    # Matrices do not say which they hold, and the first may have had weights of 1 by chance.
    if "ties" in base["notes"] or any(len(layer["digests"]) > 1 for layer in base["layers"]):
        raise InputError(
            f"The store {location} holds 0/1 ties, but the network to append has weights. Leave "
            "its weights out, or convert all the input again with weights."
        )
    return False


def _match_nodes(location: Location, base: Manifest, contents: Contents) -> tuple[np.ndarray, Any]:
    known = nodes.read_names(location, nodes.name_arrays(base["segments"]))
    numbers, new_nodes = nodes.match(nodes.names_of(contents), known)
    if len(known) + len(new_nodes) > MAX_NODES:
        raise InputError(f"A network has at most {MAX_NODES:,} nodes; this append would pass that.")
    return numbers, new_nodes


def _grid(bounds: list[int], n_new_nodes: int, n_new_blocks: int) -> np.ndarray:
    """The places where a block may end after the append."""
    new_bounds = folding.subdivided([bounds[-1], bounds[-1] + n_new_nodes], n_new_blocks)
    return folding.subdivided(np.union1d(bounds, new_bounds))


def _survey(
    block: Block, numbers: np.ndarray, grid: np.ndarray, n_layers: int, directed: bool
) -> _Survey:
    moved = block._replace(row_nodes=numbers[block.row_nodes], columns=numbers[block.columns])
    cells = np.searchsorted(grid, moved.row_nodes, side="right") - 1
    entries = np.bincount(cells, np.diff(block.row_ptr), grid.size - 1)
    return _Survey(Tally.of(moved, n_layers, directed), entries)


def _repeated(earlier: list[Layer | None], tally: Tally) -> np.ndarray:
    """Which layers bring exactly the ties that an earlier write brought to them."""
    seen = np.array(
        [
            bool(old and set(tally.digest(layer)).intersection(old["digests"]))
            for layer, old in enumerate(earlier)
        ]
    )
    entries = tally.entries[seen].sum()
    return seen & (entries >= min(2 * _NO_COINCIDENCE, tally.entries.sum()))


def _place_layers(manifest: Manifest, names: list[Any]) -> list[int]:
    """Add the layers that are new, and return where each of `names` is.

    Layers that were in the order of their names stay so. Otherwise new ones go last.
    """
    old = {str(layer["name"]): layer for layer in manifest["layers"]}
    new = [Layer(name=name, edges=0, digests=[]) for name in names if str(name) not in old]
    layers = [*old.values(), *new]
    if new and np.array_equal(name_order(list(old)), np.arange(len(old))):
        order = name_order([layer["name"] for layer in layers])
        layers, moves = [layers[index] for index in order], np.argsort(order)
        for segment in manifest["segments"]:
            segment["layers"] = moves[segment["layers"]].tolist()
    manifest["layers"] = layers
    positions = {str(layer["name"]): position for position, layer in enumerate(layers)}
    return [positions[str(name)] for name in names]


def _recount(location: Location, manifest: Manifest, layers: list[int]) -> None:
    """Count the edges of `layers`, since a late tie may be one that was there already."""
    segments = [s for s in manifest["segments"] if not set(layers).isdisjoint(s["layers"])]
    blocks = reading.to_blocks(location, manifest, segments, manifest["bounds"])
    with progress.stage("counting edges"), Job(blocks) as job:
        entries = job.sum("count-edges", convert.channel_entries, blocks.n_channels)
    edges = entries.reshape(blocks.n_layers, -1).sum(axis=1) // 2
    for layer in layers:
        manifest["layers"][layer]["edges"] = int(edges[layer])


def _n_edges(manifest: Manifest) -> int:
    return sum(layer["edges"] for layer in manifest["layers"])
