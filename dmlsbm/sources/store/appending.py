"""Adding layers, nodes and late ties to a store, as one more segment."""

import copy
from collections.abc import Mapping
from typing import Any

import numpy as np

from dmlsbm.blocks.contents import Contents
from dmlsbm.engine.layer_statistics import count_edges
from dmlsbm.errors import InputError
from dmlsbm.sources.names import name_order, value_order
from dmlsbm.sources.store import folding, reading, writing
from dmlsbm.sources.store.batch import Batch
from dmlsbm.sources.store.location import Location
from dmlsbm.sources.store.manifest import Layer, Manifest
from dmlsbm.sources.store.transaction import Transaction
from dmlsbm.sources.store.writing import Tally

_SETTINGS = ("ties", "every", "start", "bipartite")  # the notes that hold for the whole store
_NO_COINCIDENCE = 16  # ties: this many do not come again in the same layers by chance


def append_to(
    transaction: Transaction, base: Manifest, contents: Contents
) -> tuple[Manifest, dict[str, Any]]:
    """The manifest with `contents` added, which is `base` if that adds nothing; and a report."""
    location, names = transaction.location, writing.layer_names(contents)
    _check_settings(location, base, contents)
    batch = Batch.survey(contents, location, base)
    known = {str(layer["name"]): layer for layer in base["layers"]}
    earlier = [known.get(str(name)) for name in names]
    repeated = _repeated(earlier, batch.tally)
    kept = np.flatnonzero((batch.tally.entries > 0) & ~repeated).tolist()
    late = [layer for layer in kept if earlier[layer]]
    report = {
        "repeat": not kept and all(earlier) and not batch.n_new_nodes,
        "new_nodes": batch.n_new_nodes,
        "new_layers": earlier.count(None),
        "new_edges": 0,
        "repeated_layers": [names[layer] for layer in np.flatnonzero(repeated)],
    }
    if report["repeat"]:
        return base, report
    if late and "ties" not in contents.notes and names == list(range(len(names))):
        raise InputError(
            f"The layers to append are just numbered from 0, and the store {location} already has "
            f"a layer {late[0]}. Give them names: new ones for new layers, or the store's, as "
            "text, to add ties to its layers."
        )

    manifest = copy.deepcopy(base)
    manifest["binary"] = _stays_binary(location, base, contents, batch.tally.weighted)
    notes = base["notes"] if "ties" in base["notes"] else writing.as_json(contents.notes)
    manifest["notes"] = {key: notes[key] for key in _SETTINGS if key in notes}
    positions = _place_layers(manifest, names, contents.notes)
    if not late and all("chance_shares" in each for each in (base["notes"], contents.notes)):
        shares = dict(zip(map(str, names), contents.notes["chance_shares"], strict=True))
        shares |= zip(known, base["notes"]["chance_shares"], strict=True)
        manifest["notes"]["chance_shares"] = [shares[str(at["name"])] for at in manifest["layers"]]
    for layer in kept:
        record = manifest["layers"][positions[layer]]
        record["digests"] += batch.tally.digest(layer)
        record["edges"] += int(batch.tally.entries[layer]) // 2

    bounds = folding.grown_bounds(base["bounds"], base["segments"], batch.grid, batch.before)
    manifest["bounds"] = bounds.tolist()
    blocks = batch.renumbered(transaction, kept, bounds)
    segment, _ = writing.write_segment(
        transaction, blocks, batch.executor, positions, batch.new_nodes
    )
    manifest["segments"].append(segment)
    if late:
        _recount(location, manifest, [positions[layer] for layer in late])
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
                f"append has {key}={new.get(key)!r}. Read it with the same "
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


def _place_layers(manifest: Manifest, names: list[Any], notes: Mapping[str, Any]) -> list[int]:
    """Add the layers that are new, and return where each of `names` is.

    As in one build, a table's column is sorted, but files and matrices are only if they are
    numbered or dated. If the store's layers are in some other order, new ones go last.
    """
    order_of = name_order if {"layer", "time"} & set(notes.get("columns", ())) else value_order
    old = {str(layer["name"]): layer for layer in manifest["layers"]}
    new = [Layer(name=name, edges=0, digests=[]) for name in names if str(name) not in old]
    layers = [*old.values(), *new]
    order = order_of([layer["name"] for layer in layers]) if new else None
    if order is not None and np.array_equal(name_order(list(old)), np.arange(len(old))):
        layers, moves = [layers[index] for index in order], np.argsort(order)
        for segment in manifest["segments"]:
            segment["layers"] = moves[segment["layers"]].tolist()
    manifest["layers"] = layers
    positions = {str(layer["name"]): position for position, layer in enumerate(layers)}
    return [positions[str(name)] for name in names]


def _recount(location: Location, manifest: Manifest, layers: list[int]) -> None:
    """Count the edges of `layers`, since a late tie may be one that was there already."""
    segments = [s for s in manifest["segments"] if not set(layers).isdisjoint(s["layers"])]
    edges = count_edges(reading.to_blocks(location, manifest, segments, manifest["bounds"]))
    for layer in layers:
        manifest["layers"][layer]["edges"] = int(edges[layer])


def _n_edges(manifest: Manifest) -> int:
    return sum(layer["edges"] for layer in manifest["layers"])
