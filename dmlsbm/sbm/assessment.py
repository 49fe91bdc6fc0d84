"""What a labelling tells about the network, whichever method found it."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
import scipy.sparse as sp
from scipy.special import xlogy

from dmlsbm.engine import sweeps
from dmlsbm.engine.counts import Table, count_edges
from dmlsbm.engine.job import Job
from dmlsbm.engine.reweighting import Reweighting
from dmlsbm.engine.view import View
from dmlsbm.labels import numbers_by_size, numbers_like
from dmlsbm.sbm import settings
from dmlsbm.sbm.degrees import Correction, timing_factors
from dmlsbm.sbm.hierarchy import Tree
from dmlsbm.sbm.model import Model
from dmlsbm.sbm.partition import Partition, Problem
from dmlsbm.sbm.request import Clustering, Request, Status


@dataclass(frozen=True, eq=False)
class Placer:
    """A fitted model's sweep, for labelling a node by its edges to labelled ones."""

    reweighting: Reweighting
    scales: np.ndarray
    scores: sweeps.Scores
    concentration: float
    numbers: np.ndarray  # the label that each of the model's groups goes by

    def place(self, job: Job, labels: np.ndarray) -> np.ndarray:
        """`labels` with each -1 replaced, if that node has an edge to a labelled one."""
        k, everyone = self.scores.k, np.arange(labels.size, dtype=np.uint32)
        view = View(job, self.reweighting, self.scales, everyone, int(job.blocks.entries.sum()))
        groups = np.full(max(labels.max(), self.numbers.max()) + 2, k)
        groups[self.numbers] = np.arange(k)
        groups, factors = groups[labels], None
        if self.scores.timing is not None:
            factors = view.send(timing_factors(view.degrees, self.concentration))
        wanted = sweeps.has_labelled_neighbour(view, groups, k) & (labels < 0)
        placed = sweeps.update_labels(view, groups, self.scores, wanted, factors).labels
        return np.where(wanted, np.append(self.numbers, -1)[placed], labels)


@dataclass(frozen=True, eq=False)
class Connectivity:
    """The mean weight over the node pairs from one group to another, where it is not 0."""

    layers: np.ndarray  # positions among those in use
    sources: np.ndarray
    targets: np.ndarray
    weights: np.ndarray
    pairs: np.ndarray
    shape: tuple[int, int, int]

    @property
    def means(self) -> np.ndarray:
        return self.weights / np.maximum(self.pairs, 1)


@dataclass(frozen=True, eq=False)
class Assessment:
    labels: np.ndarray  # as users see them
    status: np.ndarray  # a `Status` for each node
    posterior: sp.csr_array  # nodes x labels; a node in no group has a row of zeros
    kept: np.ndarray | None  # each node's chance of keeping its group in refits, or in draws
    tree: Tree
    placer: Placer
    connectivity: Connectivity
    log_likelihood: float
    layer_importance: np.ndarray
    correction: Correction

    def confidence(self) -> np.ndarray:
        """The probability of each node's own label."""
        own = self._own_posterior()
        if self.kept is None:
            return own
        return np.minimum(own, np.maximum(self.kept, np.float32(1 / self.posterior.shape[1])))

    def probabilities(self, rows: slice) -> np.ndarray:
        """The posterior, mixed with even odds as far as the refits lower a node's confidence."""
        table, even = self.posterior[rows].toarray(), 1 / self.posterior.shape[1]
        own = self._own_posterior()[rows]
        doubt = ((own - self.confidence()[rows]) / np.maximum(own - even, 1e-9))[:, None]
        table *= 1 - doubt
        table += doubt * even
        return table

    def _own_posterior(self) -> np.ndarray:
        table = self.posterior.tocoo()
        own = table.data * (table.col == self.labels[table.row])
        return np.bincount(table.row, own, self.labels.size).astype(np.float32)


def assess(clustering: Clustering, request: Request, layers: np.ndarray) -> Assessment:
    problem, partition = clustering.problem, clustering.partition
    view, k = problem.view, partition.k
    if request.roles_apart:  # the sides' numbers are unrelated, so each goes by its own sizes
        labels = partition.labels.copy()
        for side in (view.active[view.active % 2 == role] for role in (0, 1)):
            labels[side] = numbers_by_size(labels[side], k)[labels[side]]
        partition = problem.partition(labels, k)
        k, numbers = partition.k, np.arange(partition.k)
    elif request.earlier is None:
        numbers = numbers_by_size(view.of_active(partition.labels), k)
    else:
        numbers = numbers_like(view.of_active(partition.labels), k, view.of_active(request.earlier))
    final = np.append(numbers, -1)[partition.labels]
    width = max(request.k or 0, int(numbers.max()) + 1)

    scores = partition.model.scores()
    wanted = view.is_active if partition.uncertainty is None else partition.uncertainty > 0
    found = sweeps.posterior(view, partition.labels, scores, wanted, problem.factors)
    stability = clustering.verdict.stability
    posterior = sp.csr_array(
        (found.data, numbers[found.indices], found.indptr), (final.size, width)
    )

    model = partition.model if problem.family is Model else Model.best(partition.model.counts)
    gains = np.maximum(model.channel_gains().reshape(-1, view.slices).sum(axis=1), 0)
    given = weights_as_given(view, request.threshold, layers, partition.labels, partition.raw.edges)
    connectivity = _connectivity(given, view, layers, numbers, final, width, request.roles_apart)
    # Signed weights are no counts, so then the likelihood is that of the two signs' channels.
    counted = connectivity
    if view.reweighting.split_signs:
        counted = _connectivity(
            partition.raw.edges, view, layers, numbers, final, width, request.roles_apart
        )
    with np.errstate(over="ignore", invalid="ignore"):
        log_likelihood = (xlogy(counted.weights, counted.means) - counted.weights).sum()
    return Assessment(
        final,
        status_of(final, clustering.set_aside),
        posterior,
        stability.kept if stability else _kept_in_draws(problem, partition),
        Tree.of(problem, partition, clustering.blocks),
        Placer(
            view.reweighting.for_new_nodes,
            view.scales,
            scores,
            problem.degrees.concentration,
            numbers,
        ),
        connectivity,
        float(log_likelihood) / (1 if view.directed else 2),
        (gains / (gains.sum() or 1))[layers],
        model.prior.correction,
    )


def status_of(labels: np.ndarray, reasons: Mapping[Status, np.ndarray]) -> np.ndarray:
    """A node without a label is isolated, unless it is among the nodes listed for a reason."""
    status = np.full(labels.size, Status.ISOLATED, np.uint8)
    for reason, nodes in reasons.items():
        status[nodes] = reason
    status[labels >= 0] = Status.ASSIGNED
    return status


def _kept_in_draws(problem: Problem, partition: Partition) -> np.ndarray | None:
    """Each node's probability of its own group, by Gibbs sampling from the fitted labels.

    One sweep takes the neighbours' labels for certain, though they were fitted to the node's own.
    """
    if partition.expected_error < settings.LOW_UNCERTAINTY:
        return None
    state, view, kept = partition, problem.view, []
    own = np.arange(view.n_nodes), np.minimum(partition.labels, partition.k - 1)
    for draw in range(settings.DRAWS):
        scores = state.model.scores()
        if 2 * draw >= settings.DRAWS:
            found = sweeps.posterior(view, state.labels, scores, view.is_active, problem.factors)
            kept.append(found[own])
        labels = problem.update(state.labels, scores, view.is_active, problem.seed()).labels
        drawn = problem.moved(state, labels)
        state = drawn if drawn.k == state.k else state
    return np.mean(kept, axis=0)


def weights_as_given(
    view: View,
    threshold: float | None,
    layers: np.ndarray,
    labels: np.ndarray,
    counted: Table,
    times: np.ndarray | None = None,
) -> Table:
    """The weight between the groups before any change of ours. `counted` is that in `view`."""
    if (
        view.reweighting == Reweighting(threshold)
        and view.scales.reshape(view.n_layers, -1)[layers].all()
    ):
        return counted
    used = np.repeat(1.0 * np.isin(np.arange(view.n_layers), layers), 1 + view.directed)
    plain = replace(view, reweighting=Reweighting(threshold), scales=used)
    times = None if times is None else np.repeat(times[:: view.slices], 1 + view.directed)
    return count_edges(plain, labels, counted.k, times=times).edges


def sent_cells(table: Table, n_layers: int, layers: np.ndarray) -> tuple[np.ndarray, ...]:
    """Arrays of layer, source, target and weight, with undirected edges listed both ways."""
    sources, targets, channels, weights = table.both_ways()
    places = np.zeros(n_layers, int)
    places[layers] = np.arange(layers.size)
    sent = channels <= table.transposes[channels]
    layer = places[channels[sent] // (table.transposes.size // n_layers)]
    return layer, sources[sent], targets[sent], weights[sent]


def _connectivity(
    table: Table,
    view: View,
    layers: np.ndarray,
    numbers: np.ndarray,
    labels: np.ndarray,
    width: int,
    roles_apart: bool,
) -> Connectivity:
    layer, sources, targets, weights = sent_cells(table, view.n_layers, layers)
    sources, targets = numbers[sources], numbers[targets]
    senders, receivers = (labels[::2], labels[1::2]) if roles_apart else (labels, labels)
    sizes = [np.bincount(side + 1, minlength=width + 1)[1:] for side in (senders, receivers)]
    pairs = sizes[0][sources] * sizes[1][targets]
    if roles_apart:  # a node makes no pair with itself
        same = sp.csr_array((np.ones(senders.size), (senders + 1, receivers + 1)), (width + 1,) * 2)
        pairs = pairs - same[sources + 1, targets + 1]
    else:
        pairs -= (sources == targets) * sizes[0][sources]
    return Connectivity(layer, sources, targets, weights, pairs, (layers.size, width, width))
