"""Where members of one group do not connect alike, as the block model says that they do."""

import numpy as np
import scipy.sparse as sp

from dmlsbm.compiler import kernel
from dmlsbm.engine.samples import Adjacency, sample_rows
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
    # A node's shares are its group's, in each channel if its degree there is a parameter.
    counts, correction = partition.model.counts, partition.model.prior.correction
    by_channel = correction is Correction.NODE_AND_LAYER
    table = counts.edges if by_channel else counts.design(correction, True).table
    groups, partners, channels, weights = table.both_ways()
    width = view.scales.size if by_channel else 1
    places = groups.astype(np.int64) * width + channels % width, partners
    shares = sp.csr_array((weights, places), (k * width, k))
    shares.data /= np.maximum(shares.sum(axis=1), 1e-30).repeat(np.diff(shares.indptr))
    shares = shares.indptr.astype(np.int64), shares.indices.astype(np.uint32), shares.data
    edges = sample_rows(view, nodes)
    residuals, expected = _deviations(edges, nodes, labels.astype("u4"), partition.sizes, shares)
    if not expected.sum() > 1e-9 * nodes.size:
        return 1.0, np.inf
    ratio = residuals.sum() / expected.sum()
    return float(ratio), float(np.linalg.norm(residuals - ratio * expected) / expected.sum())


@kernel
def _deviations(
    edges: Adjacency,
    nodes: np.ndarray,
    labels: np.ndarray,
    sizes: np.ndarray,
    shares: tuple[np.ndarray, np.ndarray, np.ndarray],
) -> tuple[np.ndarray, np.ndarray]:
    """For each node, the squared distance of its weights to the groups from those that `shares`
    give, and the mean of that if its neighbours are independent; both over its degree.

    `shares` is a CSR matrix with a row for each group, or for each group and channel.
    """
    (ptr, partners, values), k = shares, sizes.size
    width, results = (ptr.size - 1) // k, np.zeros((2, nodes.size))
    pairs, degrees = np.zeros(labels.size, np.float32), np.zeros(width)
    for place, node in enumerate(nodes):
        observed, squares, means, total = np.zeros(k + 1), np.zeros(k + 1), np.zeros(k), 1e-30
        for entry in range(edges.ptr[node], edges.ptr[node + 1]):
            weight = edges.weights[entry] * (labels[edges.neighbours[entry]] < k)
            pairs[edges.neighbours[entry]] += weight
            degrees[edges.channels[entry] if width > 1 else 0] += weight
        for other in edges.neighbours[edges.ptr[node] : edges.ptr[node + 1]]:
            observed[labels[other]] += pairs[other]
            squares[labels[other]] += pairs[other] ** 2
            pairs[other] = 0
        for channel in range(width):
            row, total = labels[node] * width + channel, total + degrees[channel]
            for at in range(ptr[row], ptr[row + 1] if degrees[channel] else 0):
                means[partners[at]] += degrees[channel] * values[at]
            degrees[channel] = 0
        distance = variance = overlap = norm = 0.0
        for group in range(k):
            own = squares[group] - observed[group] ** 2 / (sizes[group] + 1)
            distance += (observed[group] - means[group]) ** 2
            variance, overlap = variance + own, overlap + own * means[group] / total
            norm += (means[group] / total) ** 2
        results[0, place] = distance / total
        results[1, place] = (variance * (1 + norm) - 2 * overlap) / total
    return results[0], results[1]


def concentration_between(counts: BlockCounts) -> float:
    """How much likelier an edge between groups is, in nats, at its two groups' own rate than at
    one rate for all. Each edge is predicted from the others, so chance does not raise this."""
    table, _, _, expected = counts.design(Correction.NODE, True)
    between = (table.groups != table.partners) & (table.weights > 0)
    inside = table.groups == table.partners
    m, room = table.weights[between], table.weights.sum() - expected[inside].sum()
    means = expected[between] * m.sum() / max(room, 1e-30)
    return float(m @ np.log(np.maximum(m, 1) / (means + 1)) / max(m.sum(), 1))
