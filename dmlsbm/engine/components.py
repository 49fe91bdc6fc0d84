"""Finding the small connected components, without visiting most of the edges."""

import numpy as np
import scipy.sparse as sp
from scipy.sparse.csgraph import connected_components

from dmlsbm.engine.samples import sample_rows
from dmlsbm.engine.sweeps import has_labelled_neighbour
from dmlsbm.engine.view import View
from dmlsbm.kernels import degrees
from dmlsbm.kernels.layout import Block


def component_sizes(view: View, most: int) -> np.ndarray:
    """The size of each node's component, over all layers.

    Components of more than `most` nodes, which is below 64, may be counted together.
    """
    large = np.concatenate(view.map("large-components", _many_neighbours, view.scales, most))
    if (view.is_active & ~large).any():
        large |= has_labelled_neighbour(view, (~large).view(np.uint8), 1)
    sizes, rest = np.full(view.n_nodes, np.count_nonzero(large)), np.flatnonzero(~large)
    if view.is_active[rest].any():
        edges, numbers = sample_rows(view, rest), np.where(large, rest.size, np.cumsum(~large) - 1)
        ptr = np.append(edges.ptr[rest], [edges.ptr[-1]] * 2)
        graph = sp.csr_array((edges.weights, numbers[edges.neighbours], ptr), (rest.size + 1,) * 2)
        components = connected_components(graph, directed=False)[1][numbers]
        return np.bincount(components)[components]
    sizes[rest] = 1
    return sizes


def _many_neighbours(block: Block, scales: np.ndarray, count: int) -> np.ndarray:
    return degrees.has_many_neighbours(block, scales, count)
