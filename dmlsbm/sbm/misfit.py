"""Where members of one group do not connect alike, as the block model says that they do."""

import numpy as np
import scipy.sparse as sp

from dmlsbm.engine.samples import sample_rows
from dmlsbm.sbm import settings
from dmlsbm.sbm.counts import BlockCounts
from dmlsbm.sbm.degrees import Correction
from dmlsbm.sbm.partition import Partition, Problem

_NODES, _ENTRIES = 2000, 2**17  # sampled


def misfits(problem: Problem, fit: Partition) -> bool:
    """Whether pairs repeat, or members of a group differ in their edges, beyond chance; or
    the network is too small to tell."""
    if problem.view.reweighting.correlation or problem.view.reweighting.thinning:
        return True
    ratio, error = overdispersion(problem, fit)
    return ratio > 1 + settings.MISFIT * error or settings.POWERLESS < error < np.inf


def overdispersion(problem: Problem, partition: Partition) -> tuple[float, float]:
    """The variance of a node's edges to each group, over what independent pairs of nodes would
    give, and its standard error. It is at most 1 if the model is true."""
    view, k, labels = problem.view, partition.k, partition.labels
    nodes = view.sample_nodes(min(_NODES / problem.n, _ENTRIES / view.entries), 2)
    if nodes.size < 2:
        return 1.0, np.inf
    edges = sample_rows(view, nodes)
    rows = np.repeat(np.arange(nodes.size), edges.ptr[nodes + 1] - edges.ptr[nodes])
    weights = edges.weights.astype(float) * (labels[edges.neighbours] < k)

    # A node's shares are its group's, in each channel if its degree there is a parameter.
    groups, partners, channels, counts = partition.model.counts.edges.both_ways()
    width = view.scales.size if partition.model.prior.correction is Correction.NODE_AND_LAYER else 1
    places = groups.astype(np.int64) * width + channels % width, partners
    shares = sp.csr_array((counts, places), (k * width, k))
    shares = sp.diags_array(1 / np.maximum(shares.sum(axis=1), 1e-30)) @ shares
    places = rows, labels[nodes].astype(np.int64)[rows] * width + edges.channels % width
    degrees = sp.csr_array((weights, places), (nodes.size, k * width))
    totals = np.maximum(degrees.sum(axis=1), 1e-30)
    shares = sp.diags_array(1 / totals) @ degrees @ shares

    pairs = sp.csr_array((weights, (rows, edges.neighbours)), (nodes.size, view.n_nodes)).tocoo()
    places, shape = (pairs.row, np.minimum(labels[pairs.col], k - 1)), (nodes.size, k)
    observed, squares = (sp.csr_array((pairs.data**power, places), shape) for power in (1, 2))
    variances = squares - observed.power(2) @ sp.diags_array(1 / (partition.sizes + 1))
    residuals = (observed - sp.diags_array(totals) @ shares).power(2).sum(axis=1) / totals
    expected = variances.sum(axis=1) * (1 + shares.power(2).sum(axis=1))
    expected = (expected - 2 * (variances * shares).sum(axis=1)) / totals
    if not expected.sum() > 1e-9 * nodes.size:
        return 1.0, np.inf
    ratio = residuals.sum() / expected.sum()
    return float(ratio), float(np.linalg.norm(residuals - ratio * expected) / expected.sum())


def concentration_between(counts: BlockCounts) -> float:
    """How much likelier an edge between groups is, in nats, at its two groups' own rate than at
    one rate for all. Each edge is predicted from the others, so chance does not raise this."""
    table, _, _, expected = counts.design(Correction.NODE, True)
    between = (table.groups != table.partners) & (table.weights > 0)
    inside = table.groups == table.partners
    m, room = table.weights[between], table.weights.sum() - expected[inside].sum()
    means = expected[between] * m.sum() / max(room, 1e-30)
    return float(m @ np.log(np.maximum(m, 1) / (means + 1)) / max(m.sum(), 1))
