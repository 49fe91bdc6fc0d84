"""Pictures of a fit. Each takes `ax`, or makes a figure, and returns the one axes it drew on."""

from importlib.util import find_spec

from dmlsbm.errors import InputError

if find_spec("matplotlib") is None:
    raise InputError("Plots and reports need matplotlib. Install dmlsbm[plot].")

from dmlsbm.plot.groups import connectivity, flows, within_groups
from dmlsbm.plot.layers import adjacency, node_link
from dmlsbm.plot.spectral import embedding, scree, selection
from dmlsbm.plot.tree import dendrogram

__all__ = [
    "adjacency",
    "connectivity",
    "dendrogram",
    "embedding",
    "flows",
    "node_link",
    "scree",
    "selection",
    "within_groups",
]
