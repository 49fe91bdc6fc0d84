"""What a labelling tells about the network, whichever method found it."""

from dataclasses import dataclass

import numpy as np
from scipy.special import xlogy

from dmlsbm.algorithms import sweeps
from dmlsbm.algorithms.activity import Activity
from dmlsbm.algorithms.methods import Clustering, Request
from dmlsbm.algorithms.refine import describe
from dmlsbm.algorithms.reweighting import Reweighting
from dmlsbm.algorithms.sweeps import Doubts
from dmlsbm.algorithms.ties import Ties
from dmlsbm.engine.job import Job
from dmlsbm.labels import numbers_by_size, numbers_like
from dmlsbm.memberships import group_sizes, pair_counts


@dataclass(frozen=True, eq=False)
class Placer:
    """A fitted model's rule for labelling a node from its ties to labelled ones."""

    reweighting: Reweighting
    gains: np.ndarray
    tables: np.ndarray
    offsets: np.ndarray
    numbers: np.ndarray  # the label that each of the model's groups goes by

    def place(self, job: Job, labels: np.ndarray) -> np.ndarray:
        """`labels` with each -1 replaced, if that node has a tie to a labelled one."""
        k = self.offsets.size
        groups = np.full(max(labels.max(), self.numbers.max()) + 2, k)
        groups[self.numbers] = np.arange(k)
        # An unlabelled neighbour says nothing. One more candidate counts the labelled ones.
        tables = np.pad(self.tables, ((0, 0), (0, 1), (0, 0)))
        job.view(self.reweighting.or_none)
        best, _ = sweeps.most_likely(
            job, self.gains, groups[labels], tables, self.offsets, labels < 0
        )
        reach = np.zeros((len(tables), k + 1, 2))
        reach[:, :k, 1] = 1
        reached, _ = sweeps.most_likely(
            job, self.gains, groups[labels], reach, np.zeros(2), labels < 0
        )
        return np.where((labels < 0) & (reached == 1), np.append(self.numbers, -1)[best], labels)


@dataclass(frozen=True, eq=False)
class Assessment:
    labels: np.ndarray  # as users see them
    likeliest: np.ndarray  # each node's most probable group of the model
    doubts: Doubts
    placer: Placer
    connectivity: np.ndarray
    log_likelihood: float
    layer_importance: np.ndarray
    evidence: float
    has_structure: bool
    activity: Activity

    def probabilities(self) -> np.ndarray:
        """Nodes x labels; a node without ties has no probabilities, and a row of zeros."""
        table = np.zeros((self.labels.size, self.connectivity.shape[1]), np.float32)
        table[:, self.placer.numbers] = self.doubts.spread(self.likeliest)
        table[self.labels < 0] = 0
        return table

    def confidence(self) -> np.ndarray:
        """The probability of each node's own label."""
        numbers, unsure = self.placer.numbers, self.doubts.nodes
        confidence = (numbers[self.likeliest] == self.labels).astype(np.float32)
        own = self.labels[unsure, None] == numbers
        confidence[unsure] = (self.doubts.probabilities * own).sum(axis=1)
        return confidence


def assess(clustering: Clustering, request: Request) -> Assessment:
    search, labels, fit = clustering.search, clustering.labels, clustering.fit
    ties, k = search.ties, clustering.k
    if request.roles_apart:  # the sides' numbers are unrelated, so each goes by its own sizes
        labels = labels.copy()
        for role in (0, 1):
            side = ties.active[ties.active % 2 == role]
            labels[side] = numbers_by_size(labels[side], k)[labels[side]]
    fit = fit or describe(ties, labels, k)
    likeliest, doubts = fit.labels, fit.doubts
    if clustering.fit is None:
        likeliest, doubts = sweeps.most_likely(
            ties.job, ties.gains, fit.labels, *fit.model.tables(), ties.is_active
        )
    hard = search.restart(fit) if fit.entropy else fit
    has_structure = search.has_structure(fit)

    groups = ties.of_active(fit.labels)
    if request.roles_apart:
        numbers = np.arange(fit.k)
    elif request.earlier is None:
        numbers = numbers_by_size(groups, fit.k)
    else:
        numbers = numbers_like(groups, fit.k, ties.of_active(request.earlier))
    final = ties.of_all_nodes(numbers[groups], fill=-1)

    gains = np.maximum(fit.model.channel_gains().reshape(-1, ties.kinds).sum(axis=1), 0)
    pairs = _pairs(final, max(k, numbers.max() + 1), request.roles_apart)
    own_pairs = np.maximum(pairs[np.ix_(numbers, numbers)], 1)
    counted = hard.model.counts / np.where(ties.gains, ties.gains, 1)[:, None, None]
    given = _weights_as_given(ties, request, hard.labels, counted)
    connectivity = np.zeros((len(given), *pairs.shape))
    connectivity[:, numbers[:, None], numbers] = given / own_pairs
    if ties.reweighting.split_signs:
        given = counted.reshape(len(given), -1, *given.shape[1:])[:, :2]
    log_likelihood = (xlogy(given, given / own_pairs) - given).sum()
    return Assessment(
        final,
        likeliest,
        doubts,
        Placer(ties.reweighting, ties.gains, *fit.model.tables(), numbers),
        connectivity,
        float(log_likelihood) / (1 if ties.job.blocks.directed else 2),
        gains / (gains.sum() or 1),
        float(search.scores([fit])[0]),
        has_structure,
        fit.model.activity,
    )


def _pairs(labels: np.ndarray, k: int, roles_apart: bool) -> np.ndarray:
    if not roles_apart:
        return pair_counts(group_sizes(labels, k))
    table = np.zeros((k + 1, k + 1))
    np.add.at(table, (labels[::2] + 1, labels[1::2] + 1), 1)
    return (np.outer(table.sum(axis=1), table.sum(axis=0)) - table)[1:, 1:]


def _weights_as_given(
    ties: Ties, request: Request, labels: np.ndarray, counted: np.ndarray
) -> np.ndarray:
    """[l, a, b]: the weight from group a to group b, before any rescaling of ours."""
    job, plain, k = ties.job, Reweighting(request.threshold), counted.shape[1]
    if ties.reweighting != plain or not request.layer_weights.all():
        job.view(plain.or_none)
        apart = ties.of_all_nodes(ties.of_active(labels).astype(np.uint16), fill=k)
        counted = sweeps.count(job, apart, k + 1, job.blocks.n_channels)[:, :k, :k]
    return counted[:: job.blocks.channels_per_layer]
