"""Looking inside groups, through the ties of a sample of each one's members."""

from collections.abc import Iterator
from dataclasses import dataclass
from math import lgamma

import numpy as np
import scipy.sparse as sp
from scipy.special import entr, expit

from dmlsbm.algorithms import sweeps
from dmlsbm.algorithms.activity import Activity, conditional_shares, kind_totals, pearson
from dmlsbm.algorithms.evidence import cell_evidence
from dmlsbm.algorithms.refine import Fit
from dmlsbm.algorithms.ties import Ties

_SAMPLE = 400, 1500  # members of a group; more cells need more of them
_WHOLE_SAMPLE = 16_000
_POWER_STEPS, _MIXTURE_STEPS = 8, 10


@dataclass(frozen=True, eq=False)
class Members:
    """Some nodes of one group, with their weight to each group in each bin of channels."""

    nodes: np.ndarray
    counts: np.ndarray  # nodes x groups x bins

    def expected(self, activity: Activity, kinds: int) -> np.ndarray:
        """The counts to expect if these nodes differ in nothing but their activity."""
        sums, degrees = self.counts.sum(axis=0), self.counts.sum(axis=1)
        if activity is Activity.NONE:
            degrees = np.broadcast_to(degrees.mean(axis=0), degrees.shape)
        elif activity is Activity.NODE:
            degrees = kind_totals(degrees, kinds) * conditional_shares(sums.sum(axis=0), kinds)
        return degrees[:, None, :] * (sums / np.maximum(sums.sum(axis=0), 1e-30))


def sample_members(ties: Ties, fit: Fit, rng: np.random.Generator) -> Iterator[Members]:
    """A sample of each group in turn, from one pass."""
    k, n_bins = fit.k, int(ties.bins[-1]) + 1
    groups = ties.of_active(fit.labels)
    chances = np.clip(min(2 * k * n_bins, _WHOLE_SAMPLE // k), *_SAMPLE) / np.bincount(groups)
    sample = ties.active[rng.random(groups.size, np.float32) < chances.astype(np.float32)[groups]]
    nodes, cells, weights = sweeps.profiles(ties, fit.labels, k, sample)
    rank = np.zeros(ties.n_nodes, np.int32)
    rank[sample] = np.arange(sample.size)
    columns = cells % k * n_bins + ties.bins[cells // k]
    table = sp.csr_array((weights, (rank[nodes], columns)), shape=(sample.size, k * n_bins))
    for group in range(k):
        rows = np.flatnonzero(fit.labels[sample] == group)
        yield Members(sample[rows], table[rows].toarray().reshape(rows.size, k, n_bins))


def misfit(ties: Ties, fit: Fit, rng: np.random.Generator) -> float:
    """The variance over the mean of nodes' ties to each group: 1 if the block model is true.

    Rescaled weights and dense groups vary less than Poisson counts, which would mask a misfit.
    Single layers show by how much, while a node's own leanings add up over the layers.
    """
    summed, single = np.zeros(2), np.zeros(2)
    for members in sample_members(ties, fit, rng):
        counts, expected = members.counts, members.expected(Activity.NODE_AND_LAYER, ties.kinds)
        summed += _dispersion(counts.sum(axis=2), expected.sum(axis=2))
        single += _dispersion(counts, expected)
    if not summed[1] or not single.all():
        return 1.0
    return summed[0] / summed[1] / min(single[0] / single[1], 1)


def _dispersion(counts: np.ndarray, expected: np.ndarray) -> tuple[float, float]:
    """Pearson's statistic of nodes x groups (x bins), and its degrees of freedom."""
    nodes, groups = (np.count_nonzero(counts.any(axis=axis), axis=0) for axis in (1, 0))
    return pearson(counts, expected), np.sum(np.maximum(nodes - 1, 0) * np.maximum(groups - 1, 0))


def propose_splits(
    ties: Ties, fit: Fit, rng: np.random.Generator, max_k: int
) -> tuple[np.ndarray, int]:
    """Labels with a new group begun wherever a sample is better seen as two, and the new K.

    Only sampled nodes move; refinement brings the rest.
    """
    labels, k = fit.labels.astype(np.uint16), fit.k
    for members in sample_members(ties, fit, rng):
        if len(members.nodes) < 4 or k >= max_k:
            continue
        expected = members.expected(fit.model.activity, ties.kinds)
        shape = len(expected), -1
        gain, shares = _bisect(members.counts.reshape(shape), expected.reshape(shape), rng)
        leaving = shares > 0.5 if shares.mean() < 0.5 else shares < 0.5
        if gain > 0 and leaving.any():
            labels[members.nodes[leaving]] = k
            k += 1
    return labels, k


def _bisect(
    counts: np.ndarray, expected: np.ndarray, rng: np.random.Generator
) -> tuple[float, np.ndarray]:
    """A two-part Poisson mixture, begun along the residuals' first principal component.

    Returns its evidence against one part, and each node's probability of the first part.
    """
    node_scale = 1 / np.sqrt(expected.sum(axis=1) + 1e-6)
    cell_scale = 1 / np.sqrt(expected.sum(axis=0) + 1)
    residuals = (counts - expected) * cell_scale * node_scale[:, None]
    position = rng.standard_normal(len(counts), np.float32)
    own = np.einsum("ij,ij->i", residuals, residuals)
    for _ in range(_POWER_STEPS):
        position = residuals @ (position @ residuals) - (own - own.mean()) * position
        position /= np.linalg.norm(position) + 1e-30
    first = (position > 0).astype(np.float32)
    for step in range(_MIXTURE_STEPS + 1):
        parts = np.stack([first, 1 - first])
        seen, due, sizes = parts @ counts, parts @ expected, parts.sum(axis=1, dtype=float)
        if step < _MIXTURE_STEPS:
            ratios = (seen + 1) / (due + 1)
            odds = counts @ np.log(ratios[0] / ratios[1]) - expected @ (ratios[0] - ratios[1])
            first = expit(odds + float(np.log((sizes[0] + 1) / (sizes[1] + 1))))
    seen, due = seen.astype(float), due.astype(float)
    gain = cell_evidence(seen, due).sum() - cell_evidence(seen.sum(axis=0), due.sum(axis=0)).sum()
    gain += lgamma(sizes[0] + 1) + lgamma(sizes[1] + 1) - lgamma(len(counts) + 2)
    return gain + entr(parts).sum(), first
