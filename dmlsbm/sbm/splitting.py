"""Proposing a split of every group at once, from a sample of its members' edges.

Two halves can differ in which groups they connect to, or only in connecting among themselves. Each
gives a bias-adjusted square for every group, whose leading eigenvector starts a two-part mixture.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp
from scipy.special import betaln, entr, expit, xlogy

from dmlsbm.engine.samples import Adjacency, sample_rows
from dmlsbm.sbm import settings
from dmlsbm.sbm.degrees import Correction, timing_factors
from dmlsbm.sbm.partition import Partition, Problem

# Sampled from a group for their profiles, whichever is more. The rest follow in sweeps.
_MEMBERS, _GROUP_ENTRIES = 500, 2**16
_PROFILE_ENTRIES = 2**19  # in all, or an eighth of the network's if that is more
_LANCZOS_STEPS, _MIXTURE_STEPS = 10, 6
_TINY = 1e-30


class Splits(NamedTuple):
    gains: np.ndarray  # for each group: about what its split adds to the objective
    leavers: np.ndarray  # the nodes that would start the new groups


class Groups:
    """Sums over the members of each group, for some nodes."""

    def __init__(self, labels: np.ndarray, k: int) -> None:
        self.labels, self.k = labels.astype(np.intp), k
        self.sizes = np.bincount(self.labels, minlength=k)

    def sums(self, values: np.ndarray) -> np.ndarray:
        return np.bincount(self.labels, values, self.k)

    def along(self, values: np.ndarray, unit: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each group's component along `unit`, and `values` without it."""
        parts = self.sums(values * unit)
        return parts, values - parts.astype(np.float32)[self.labels] * unit

    def normalised(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        lengths = np.sqrt(self.sums(values * values))
        return lengths, values / np.maximum(lengths, 1e-12).astype(np.float32)[self.labels]

    def label_evidence(self, first: np.ndarray) -> np.ndarray:
        """Of dividing the members by these probabilities, with their entropy."""
        count = self.sums(first)
        return betaln(count + 1, self.sizes - count + 1) + self.sums(entr(first) + entr(1 - first))


def propose_splits(problem: Problem, partition: Partition) -> Splits:
    """For each group, the better of the two kinds of split."""
    options = [kind(problem, partition) for kind in KINDS]
    best = np.argmax([option.gains for option in options], axis=0)
    leavers = [
        each.leavers[best[partition.labels[each.leavers]] == at] for at, each in enumerate(options)
    ]
    return Splits(np.max([option.gains for option in options], axis=0), np.concatenate(leavers))


class Profiles(NamedTuple):
    """Sampled nodes' edges to each group in each channel. Each group has columns of its own."""

    nodes: np.ndarray
    groups: Groups
    counts: sp.csr_array
    # The expected counts are exposures[:, strata] * shares, which is too dense to form.
    exposures: sp.csr_array
    strata: np.ndarray
    shares: np.ndarray
    owners: np.ndarray  # each column's group

    def expected_sums(self, weights: np.ndarray) -> np.ndarray:
        return (self.exposures.T @ weights)[self.strata] * self.shares

    def expected_times(self, values: np.ndarray) -> np.ndarray:
        return self.exposures @ np.bincount(
            self.strata, self.shares * values, self.exposures.shape[1]
        )


def sample_profiles(problem: Problem, partition: Partition, by_timing: bool) -> Profiles:
    """With `by_timing`, a node's edges to all groups together, as `timing_factors` weigh them."""
    view, k, labels = problem.view, partition.k, partition.labels
    entries = partition.model.counts.volumes * view.entries / view.totals.sum() + _TINY
    chances = np.minimum(np.maximum(_MEMBERS / partition.sizes, _GROUP_ENTRIES / entries), 1)
    room = max(_PROFILE_ENTRIES, min(view.entries // 8, problem.sampled_entries // 4))
    chances *= min(room / (chances @ entries), 1)
    nodes = view.sample_nodes(chances[view.of_active(labels)], problem.seed())
    edges, groups = sample_rows(view, nodes), Groups(labels[nodes], k)
    rows = np.repeat(np.arange(nodes.size), edges.ptr[nodes + 1] - edges.ptr[nodes])

    bins = view.degree_statistics.bins
    width, channels = int(bins[-1]) + 1, bins[edges.channels]
    own, correction = groups.labels[rows], partition.model.prior.correction
    strata = own * width + channels
    pooled, weights = partition.model.prior.shared and not by_timing, edges.weights
    keys = (own * width + (channels % view.slices if pooled else channels)) * k
    if by_timing:
        weights = weights * timing_factors(view.degrees[nodes], problem.degrees.concentration)[rows]
    else:
        keys += labels[edges.neighbours]
    keys, columns = np.unique(keys, return_inverse=True)
    counts = sp.csr_array((weights, (rows, columns)), (nodes.size, keys.size))
    owners = keys // (width * k)
    if correction is Correction.NODE_AND_LAYER and not (pooled or by_timing):
        exposures, strata = (
            sp.csr_array((edges.weights, (rows, strata)), (nodes.size, k * width)),
            keys // k,
        )
    else:
        each = np.ones(nodes.size) if correction is Correction.NONE else counts.sum(axis=1)
        places = np.arange(nodes.size), groups.labels
        exposures, strata = sp.csr_array((each, places), (nodes.size, k)), owners
    shares = counts.sum(axis=0) / exposures.sum(axis=0)[strata]
    return Profiles(nodes, groups, counts, exposures, strata, shares, owners)


def split_by_profile(problem: Problem, partition: Partition) -> Splits:
    """Halves that differ in how many edges they have to each group."""
    return _by_mixture(problem, partition, sample_profiles(problem, partition, by_timing=False))


def split_by_timing(problem: Problem, partition: Partition) -> Splits:
    """Halves that have their edges in different layers, where the profiles are blind to that."""
    if partition.model.prior.correction is not Correction.NODE_AND_LAYER:
        return Splits(np.full(partition.k, -np.inf), np.empty(0, int))
    return _by_mixture(problem, partition, sample_profiles(problem, partition, by_timing=True))


def _by_mixture(problem: Problem, partition: Partition, profiles: Profiles) -> Splits:
    nodes, groups, counts = profiles[:3]
    totals = counts.sum(axis=0)
    by_node, by_column = (
        1 / np.sqrt(profiles.expected_times(1.0 + 0 * totals) + 1),
        1 / (totals + 1),
    )
    diagonal = counts.power(2) @ by_column * by_node**2

    def square(x: np.ndarray) -> np.ndarray:
        sums = (counts.T @ (x * by_node) - profiles.expected_sums(x * by_node)) * by_column
        return (counts @ sums - profiles.expected_times(sums)) * by_node - diagonal * x

    first = 1.0 * (_leading_vectors(square, groups, problem.rng) > 0)
    for step in range(_MIXTURE_STEPS + 1):
        observed, expected = counts.T @ first, profiles.expected_sums(first)
        observed, expected = np.array(
            [[observed, totals - observed], [expected, totals - expected]]
        )
        observed, expected = np.maximum(observed, 0), np.maximum(expected, _TINY)
        if step < _MIXTURE_STEPS:
            ratios, share = (
                (observed + 1) / (expected + 1),
                (groups.sums(first) + 1) / (groups.sizes + 2),
            )
            odds = counts @ np.log(ratios[0] / ratios[1]) - profiles.expected_times(
                ratios[0] - ratios[1]
            )
            first = expit(odds + np.log(share / (1 - share))[groups.labels])
    # Each column is as likely to differ between the halves as not.
    factors = xlogy(observed, observed / expected).sum(axis=0) - np.log1p(totals) / 2
    gains = np.bincount(profiles.owners, np.logaddexp(0, factors) - np.log(2), groups.k)
    return _splits(partition, nodes, groups, first, gains)


def split_by_inner_edges(problem: Problem, partition: Partition) -> Splits:
    """Halves that differ only in the edges inside the group, in either sense in each layer."""
    view, k, table = problem.view, partition.k, partition.model.counts.edges
    inside = table.weights[table.groups == table.partners].sum() / table.weights.sum()
    room = min(problem.sampled_entries, max(settings.SAMPLED_DEGREE * problem.n, _PROFILE_ENTRIES))
    chance = room / max(inside * view.entries, 1)
    edges = sample_rows(
        view, view.active, inside=partition.labels, chance=chance, seed=problem.seed()
    )
    groups = Groups(partition.labels, k + 1)
    rows, nodes, channels = _by_node_and_channel(edges)
    row_degrees = rows.sum(axis=1)
    degrees = np.bincount(nodes, row_degrees, view.n_nodes).astype(np.float32)
    by_node = 1 / np.sqrt(
        degrees + (groups.sums(degrees) / (groups.sizes + _TINY) + _TINY)[groups.labels], dtype="f4"
    )
    width = int(view.degree_statistics.bins[-1]) + 1
    cells = groups.labels[nodes] * width + view.degree_statistics.bins[channels]
    volumes = np.bincount(cells, row_degrees, (k + 1) * width) + _TINY
    by_row = 1 / (row_degrees + (volumes / np.repeat(groups.sizes + 1, width))[cells]).astype("f4")
    diagonal = rows.power(2).T @ by_row * by_node**2

    def centred_sums(x: np.ndarray) -> np.ndarray:
        """Each row's sum of x, less what its degree and the mean of x in its cell would give."""
        sums = rows @ x
        return (
            sums
            - (np.bincount(cells, sums, volumes.size) / volumes).astype("f4")[cells] * row_degrees
        )

    def square(x: np.ndarray) -> np.ndarray:
        sums = centred_sums(x * by_node) * by_row
        sums -= (np.bincount(cells, sums * row_degrees, volumes.size) / volumes).astype("f4")[cells]
        return rows.T @ sums * by_node - diagonal * x

    spins = np.sign(_leading_vectors(square, groups, problem.rng))
    for step in range(_MIXTURE_STEPS + 1):
        sums = centred_sums(spins)
        # The share of a cell's edges that stay in one half, less the share that cross.
        contrasts = np.bincount(cells, sums * spins[nodes], volumes.size) / (volumes + 2)
        contrasts = np.clip(contrasts, -0.99, 0.99)
        if step < _MIXTURE_STEPS:
            fields = np.bincount(
                nodes, np.arctanh(contrasts).astype("f4")[cells] * sums, view.n_nodes
            )
            spins = (0.2 * spins + 0.8 * np.tanh(fields)).astype(np.float32)
    gains = volumes / 2 * (np.log(2) - entr(0.5 + contrasts / 2) - entr(0.5 - contrasts / 2))
    gains = np.maximum(gains - np.log1p(volumes / 2) / 2, 0).reshape(k + 1, width).sum(axis=1)
    return _splits(partition, np.arange(view.n_nodes), groups, (1 + spins) / 2, gains)


KINDS = [split_by_profile, split_by_timing, split_by_inner_edges]


def _by_node_and_channel(edges: Adjacency) -> tuple[sp.csr_array, np.ndarray, np.ndarray]:
    """A matrix with a row for each node and channel that has edges, and the rows' own."""
    starts = np.zeros(edges.channels.size + 1, bool)
    starts[edges.ptr] = True
    starts[1:-1] |= edges.channels[1:] != edges.channels[:-1]
    rows_before = np.cumsum(starts, dtype=np.int32)[edges.ptr]
    ptr, n = np.flatnonzero(starts).astype(np.int32), edges.ptr.size - 1
    rows = sp.csr_array((edges.weights, edges.neighbours.view(np.int32), ptr), (ptr.size - 1, n))
    return rows, np.repeat(np.arange(n), np.diff(rows_before)), edges.channels[ptr[:-1]]


def _leading_vectors(
    multiply: Callable[[np.ndarray], np.ndarray], groups: Groups, rng: np.random.Generator
) -> np.ndarray:
    """Lanczos' method for all the diagonal blocks of a symmetric matrix at once."""
    basis = [groups.normalised(rng.standard_normal(groups.labels.size, np.float32))[1]]
    projected = np.zeros((groups.k, _LANCZOS_STEPS, _LANCZOS_STEPS), np.float32)
    for step in range(_LANCZOS_STEPS):
        image = multiply(basis[-1]).astype(np.float32)
        projected[:, step, step], image = groups.along(image, basis[-1])
        if step + 1 < _LANCZOS_STEPS:
            image = groups.along(image, basis[-2])[1] if step else image
            projected[:, step + 1, step], image = groups.normalised(image)
            basis.append(image)
    leading = np.linalg.eigh(projected)[1][:, :, -1]
    return np.sum([vector * leading[groups.labels, at] for at, vector in enumerate(basis)], axis=0)


def _splits(
    partition: Partition, nodes: np.ndarray, groups: Groups, first: np.ndarray, gains: np.ndarray
) -> Splits:
    """The smaller half leaves, and the gains are scaled from the sample to the whole group."""
    k, chosen = partition.k, first > 0.5
    leaving = chosen ^ (2 * groups.sums(chosen) > groups.sizes)[groups.labels]
    leaving &= groups.labels < k
    gains = (gains + groups.label_evidence(first))[:k] - np.log(partition.sizes.mean())
    gains = gains * partition.sizes / np.maximum(groups.sizes[:k], 1)
    return Splits(np.where(groups.sums(leaving)[:k] > 0, gains, -np.inf), nodes[leaving])
