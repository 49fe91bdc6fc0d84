"""What users of large networks run today, from SciPy layers to labels.

They need the `benchmarks` extra.
"""

import random

import numpy as np
import scipy.sparse as sp


def summed(layers):
    return sp.csr_array(sum(layers).maximum(0), dtype=float)


def louvain(layers):
    """NetworKit's parallel Louvain with refinement, on every core."""
    import networkit

    upper = sp.triu(sum(layers)).tocoo()
    edges = upper.data.astype(float), tuple(ends.astype(np.uint64) for ends in upper.coords)
    graph = networkit.GraphFromCoo(edges, n=upper.shape[0], weighted=True)
    return np.array(networkit.community.PLM(graph, refine=True).run().getPartition().getVector())


def leiden(layers, seed=0):
    """Three iterations of igraph's Leiden for modularity, on one core."""
    import igraph

    upper = sp.triu(summed(layers)).tocoo()
    graph = igraph.Graph(upper.shape[0], np.column_stack(upper.coords))
    random.seed(seed)
    return np.array(graph.community_leiden("modularity", upper.data, n_iterations=3).membership)
