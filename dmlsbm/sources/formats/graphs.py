"""NetworkX and igraph graphs, taken through their methods so that neither is imported."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from dmlsbm.blocks.contents import Contents
from dmlsbm.blocks.names import name_array
from dmlsbm.errors import InputError
from dmlsbm.sources.formats.layers import Layer, aligned
from dmlsbm.sources.matrices import from_matrices


class _Graph(NamedTuple):
    nodes: list[Any]
    ends: np.ndarray  # edges x 2
    weights: np.ndarray  # objects, None where unstated
    layers: np.ndarray  # likewise
    directed: bool


def from_graphs(
    layers: Any,
    nodes: Iterable[Any] | None = None,
    names: Iterable[Any] | None = None,
    directed: bool | None = False,
    layer_attribute: str = "layer",
) -> Contents | None:
    """A network from a list of graphs, or one whose edges name their layers.

    Nodes are aligned by name, with `nodes` first. One directed graph makes the network directed.
    Returns None if `layers` holds no graph.
    """
    if _library(layers):
        graphs, own_names = _split(_unpack(layers, layer_attribute), layer_attribute)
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
    attributes = "weight", layer_attribute
    ends: list[Any]
    if _library(graph) == "networkx":
        numbers = {node: number for number, node in enumerate(graph)}
        nodes, ends, data = list(numbers), [], []
        for source, target, own in graph.edges(data=True):
            ends += numbers[source], numbers[target]
            data.append(own)
        columns = [[own.get(name) for own in data] for name in attributes]
    elif _library(graph) == "igraph":
        names = graph.vs["name"] if "name" in graph.vs.attributes() else None
        nodes, ends = name_array(names, graph.vcount(), "node").tolist(), graph.get_edgelist()
        columns = [
            graph.es[name] if name in graph.es.attributes() else [None] * graph.ecount()
            for name in attributes
        ]
    else:
        raise InputError(
            f"One layer is a {type(graph).__name__}, but others are graphs. Give graphs only, or "
            "matrices only."
        )
    weights, layers = (np.fromiter(column, object) for column in columns)
    return _Graph(
        nodes, np.array(ends, np.int32).reshape(-1, 2), weights, layers, graph.is_directed()
    )


def _split(whole: _Graph, layer_attribute: str) -> tuple[list[_Graph], list[Any] | None]:
    from dmlsbm.sources.names import name_order  # loads Arrow, which matrices do without

    members = defaultdict(list)
    for edge, layer in enumerate(whole.layers):
        members[layer].append(edge)
    # Parallel edges suggest layers under another attribute.
    if set(members) <= {None} and len(np.unique(whole.ends, axis=0)) == len(whole.ends):
        return [whole], None
    if None in members:
        source, target = (whole.nodes[end] for end in whole.ends[members[None][0]])
        raise InputError(
            f"The edge ({source!r}, {target!r}) has no attribute {layer_attribute!r}. Pass "
            "layer_attribute= to name the one that holds the layer, or [graph] for a single layer."
        )
    found = list(members)
    names = [found[at] for at in name_order(found)]
    edges = map(members.__getitem__, names)
    return [whole._replace(ends=whole.ends[at], weights=whole.weights[at]) for at in edges], names


def _adjacency(graph: _Graph, name: Any) -> sp.coo_array:
    """Parallel edges add up if any edge has a weight, and are one tie otherwise."""
    ends, weights = graph.ends.T, graph.weights
    if all(weight is None for weight in weights):
        values = np.ones(len(weights), bool)
    else:
        try:
            values = np.array([1 if weight is None else weight for weight in weights], float)
        except (TypeError, ValueError) as error:
            raise InputError(f"Layer {name!r} has a weight that is no number: {error}.") from error
    if not graph.directed:
        ends, values = np.hstack([ends, ends[::-1]]), np.tile(values, 2)
    return sp.coo_array((values, tuple(ends)), shape=(len(graph.nodes),) * 2)
