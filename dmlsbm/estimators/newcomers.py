"""What `predict` takes, as one network of fitted and new nodes."""

from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from dmlsbm.errors import InputError
from dmlsbm.estimators.inputs import labels_by_name
from dmlsbm.network import Network, as_network


class Fitted(NamedTuple):
    """The layers of the network that was fitted, whether or not they were used."""

    layer_names: list[Any]
    directed: bool

    def check(self, network: Network) -> None:
        own, other = ([str(name) for name in each.layer_names] for each in (self, network))
        renamed = own != other and set(own) & set(other)
        if len(own) != len(other) or self.directed != network.directed or renamed:
            kind = "directed" if self.directed else "undirected"
            raise InputError(
                f"predict needs the {len(own)} {kind} layers that were fitted, in order."
            )


def with_newcomers(
    data: Any, fitted: Fitted, nodes: np.ndarray, labels: np.ndarray
) -> tuple[Network, np.ndarray, slice]:
    """The network, its nodes' labels with -1 for the new ones, and the nodes to answer for."""
    shape = np.shape(data[0]) if isinstance(data, list | tuple) and data else ()
    if len(shape) == 2 and shape[0] != shape[1]:
        if shape[1] != labels.size:
            raise InputError(f"Give {labels.size} columns, one for each fitted node.")
        layers = [_bordered(sp.csr_array(layer), fitted.directed) for layer in data]
        network = Network.from_layers(layers, directed=fitted.directed)
        labels, wanted = np.append(labels, [-1] * shape[0]), slice(shape[1], None)
    else:
        network, wanted = as_network(data), slice(None)
        labels = labels_by_name(network.nodes, nodes, labels)
    fitted.check(network)
    return network, labels, wanted


def _bordered(edges: sp.csr_array, directed: bool) -> sp.csr_array:
    """A square layer of the fitted nodes and then the new, with only the edges between them."""
    back = sp.csr_array(edges.shape[::-1]) if directed else edges.T
    return sp.block_array([[None, back], [edges, None]], format="csr")
