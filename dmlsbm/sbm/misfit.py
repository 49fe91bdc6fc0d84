"""Where members of one group do not connect alike, as the block model says that they do."""

from dataclasses import replace

import numpy as np
import scipy.sparse as sp

from dmlsbm.engine.checkpoint import Checkpoint
from dmlsbm.engine.samples import sample_rows
from dmlsbm.sbm import merging, settings
from dmlsbm.sbm.degrees import Correction
from dmlsbm.sbm.model import Model
from dmlsbm.sbm.partition import Partition, Problem
from dmlsbm.sbm.planted import PlantedPartition
from dmlsbm.sbm.search import Found, search

_NODES, _ENTRIES = 2000, 2**19  # sampled


def choose_level(problem: Problem, found: Found) -> tuple[Problem, Found]:
    """The fit itself if the block model fits; else the planted partition, if that suits the network.

    Without overdispersed degrees or repeated pairs a network is seldom anything but a block
    model, and the test is not worth its pass.
    """
    fit, view = found.partition, problem.view
    if (
        fit.model.prior.correction is Correction.NONE
        and not view.reweighting
        and not problem.has_budget
    ):
        return problem, found
    ratio, error = overdispersion(problem, fit)
    if ratio < max(settings.MISFIT, 1 + 2 * error):
        return problem, found
    options = replace(problem.options, checkpoint=Checkpoint())
    planted = replace(
        problem,
        family=PlantedPartition,
        max_k=fit.k,
        earlier=fit.labels.astype(np.int64),
        options=options,
    )
    other = search(planted)
    reference = merging.merge_down(fit.model, other.partition.k)[1]
    kept = _likelihood(Model.best(other.partition.model.counts)) / _likelihood(
        Model.best(reference.counts)
    )
    if other.partition.k == 1 or not kept > settings.ASSORTATIVE:
        return problem, found
    return planted, other._replace(ritz=found.ritz or other.ritz)


def _likelihood(model: Model) -> float:
    return max(model.evidence - model.counts.label_evidence, 1e-30)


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
