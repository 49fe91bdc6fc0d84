"""NetworkX and igraph graphs, taken through their methods so that neither is imported."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from dmlsbm.blocks.contents import Contents
from dmlsbm.errors import InputError
from dmlsbm.sources.formats.layers import Layer, aligned
from dmlsbm.sources.matrices import from_matrices, name_array


class _Graph(NamedTuple):
    nodes: list[Any]
    ties: list[tuple[int, int, Any, Any]]  # source, target, weight, layer; None where unstated
    directed: bool


def from_graphs(
    layers: Any,
    nodes: Iterable[Any] | None = None,
    names: Iterable[Any] | None = None,
    directed: bool | None = False,
    layer_attribute: str = "layer",
) -> Contents | None:
    """A network from a list or dict of graphs, or one whose edges name their layers.

    Nodes are aligned by name, with `nodes` first. One directed graph makes the network directed.
    Returns None if `layers` holds no graph.
    """
    if isinstance(layers, Mapping):
        layers, names = list(layers.values()), list(layers) if names is None else names
    if _library(layers):
        graphs, own_names = _split(layers, layer_attribute)
        names = own_names if names is None else names
    elif isinstance(layers, Sequence) and any(map(_library, layers)):
        graphs = [_unpack(layer, layer_attribute) for layer in layers]
    else:
        return None
    names = name_array(names, len(graphs), "layer").tolist()
    labelled = [
        Layer(name, _adjacency(graph, name), graph.nodes)
        for name, graph in zip(names, graphs, strict=True)
    ]
    matrices, nodes = aligned(labelled, () if nodes is None else nodes)
    return from_matrices(matrices, nodes, names, directed or any(g.directed for g in graphs))


def _library(graph: Any) -> str | None:
    homes = {kind.__module__.partition(".")[0] for kind in type(graph).__mro__}
    known = homes & {"networkx", "igraph"}
    return known.pop() if known and hasattr(graph, "is_directed") else None


def _unpack(graph: Any, layer_attribute: str) -> _Graph:
    if _library(graph) == "networkx":
        numbers = {node: number for number, node in enumerate(graph)}
        ties = [
            (numbers[source], numbers[target], data.get("weight"), data.get(layer_attribute))
            for source, target, data in graph.edges(data=True)
        ]
        return _Graph(list(numbers), ties, graph.is_directed())
    if _library(graph) == "igraph":
        names = graph.vs["name"] if "name" in graph.vs.attributes() else None
        weights, layers = (
            graph.es[name] if name in graph.es.attributes() else [None] * graph.ecount()
            for name in ("weight", layer_attribute)
        )
        rows = zip(graph.get_edgelist(), weights, layers, strict=True)
        ties = [(source, target, weight, layer) for (source, target), weight, layer in rows]
        return _Graph(name_array(names, graph.vcount(), "node").tolist(), ties, graph.is_directed())
    raise InputError(
        f"One layer is a {type(graph).__name__}, but others are graphs. Give graphs only, or "
        "matrices only."
    )


def _split(graph: Any, layer_attribute: str) -> tuple[list[_Graph], list[Any] | None]:
    from dmlsbm.sources.names import name_order  # loads Arrow, which matrices do without

    whole = _unpack(graph, layer_attribute)
    by_layer = defaultdict(list)
    for tie in whole.ties:
        by_layer[tie[3]].append(tie)
    if set(by_layer) <= {None} and not _has_repeats(whole):
        return [whole], None
    if None in by_layer:
        source, target = (whole.nodes[end] for end in by_layer[None][0][:2])
        raise InputError(
            f"The edge ({source!r}, {target!r}) has no attribute {layer_attribute!r}. Pass "
            "layer_attribute= to name the one that holds the layer, or [graph] for a single layer."
        )
    found = list(by_layer)
    names = [found[at] for at in name_order(found)]
    return [whole._replace(ties=by_layer[name]) for name in names], names


def _has_repeats(graph: _Graph) -> bool:
    """Parallel edges suggest layers under another attribute."""
    return max(Counter(tie[:2] for tie in graph.ties).values(), default=0) > 1


def _adjacency(graph: _Graph, name: Any) -> sp.coo_array:
    """Parallel edges add up if any edge has a weight, and are one tie otherwise."""
    sources, targets, weights, _ = zip(*graph.ties, strict=True) if graph.ties else [()] * 4
    if all(weight is None for weight in weights):
        values = np.ones(len(weights), bool)
    else:
        try:
            values = np.array([1 if weight is None else weight for weight in weights], float)
        except (TypeError, ValueError) as error:
            raise InputError(f"Layer {name!r} has a weight that is no number: {error}.") from error
    ends = np.array([sources, targets], np.int32)
    if not graph.directed:
        ends, values = np.hstack([ends, ends[::-1]]), np.tile(values, 2)
    return sp.coo_array((values, tuple(ends)), shape=(len(graph.nodes),) * 2)
