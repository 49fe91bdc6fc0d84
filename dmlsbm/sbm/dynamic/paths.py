"""The block model and its sweep, for groups whose members differ from layer to layer."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from dmlsbm.engine.counts import Table, count_edges
from dmlsbm.engine.executor import Handle
from dmlsbm.engine.paths import update_paths
from dmlsbm.labels import compact
from dmlsbm.sbm.assessment import Connectivity, sent_cells, weights_as_given
from dmlsbm.sbm.counts import BlockCounts, Prior
from dmlsbm.sbm.degrees import Correction
from dmlsbm.sbm.dynamic.chain import Moves
from dmlsbm.sbm.model import Model
from dmlsbm.sbm.partition import Partition, Problem


@dataclass(frozen=True, eq=False)
class Paths:
    """Each node's group at each time. Every group has members at some time."""

    labels: np.ndarray  # times x nodes; an inactive node has the label k
    raw: Table
    model: Model
    moves: Moves
    switch_rates: np.ndarray  # the learnt chance of moving in each step

    @property
    def k(self) -> int:
        return self.model.k

    @property
    def evidence(self) -> float:
        """The static objective, with the log-probability of the moves."""
        return self.model.evidence + self.moves.evidence


@dataclass(frozen=True, eq=False)
class Timeline:
    """Some layers of a network, in the order of time."""

    problem: Problem
    layers: np.ndarray
    steps: np.ndarray  # the time from each to the next, of which the median is 1

    @cached_property
    def channels(self) -> np.ndarray:
        slices = self.problem.view.slices
        return self.layers[:, None] * slices + np.arange(slices)

    @cached_property
    def times(self) -> np.ndarray:
        """Of each channel. Those of other layers have a scale factor of 0, and any will do."""
        times = np.zeros(self.problem.view.scales.size, int)
        times[self.channels] = np.arange(self.layers.size)[:, None]
        return times

    def paths(self, labels: np.ndarray, k: int, prior: Prior | None = None) -> Paths:
        """Count the edges between groups; without a `prior`, take the likeliest."""
        view = self.problem.view
        members = np.array([np.bincount(row, minlength=k + 1)[:k] for row in labels], float)
        if not (kept := members.any(axis=0)).all():
            k, members = int(kept.sum()), members[:, kept]
            labels = compact(np.append(np.cumsum(kept) - kept, k), k)[labels]
        labels, degrees = compact(labels, k), view.degrees.astype(float)
        masses = np.array([np.bincount(row, degrees, k + 1)[:k] for row in labels])
        squares = np.array([np.bincount(row, degrees**2, k + 1)[:k] for row in labels])
        raw = count_edges(view, labels, k, times=self.times).edges
        counts = BlockCounts(
            raw.scaled(view.scales),
            members.mean(axis=0),
            squares[self.times].T,
            np.empty((k, 0)),
            view.slices,
            self.problem.degrees.evidence,
            members[self.times].T,
            masses[self.times].T,
        )
        model = Model.of(counts, prior) if prior else Model.best(counts)
        moves = Moves.of(labels, self.problem.n, k)
        return Paths(labels, raw, model, moves, moves.moved / moves.n)

    def fixed(self, partition: Partition) -> Paths:
        return self.paths(np.tile(partition.labels, (self.layers.size, 1)), partition.k)

    def shares(self, paths: Paths) -> np.ndarray:
        """[t, a]: the groups' shares of the nodes, none of them 0."""
        sizes = self._sizes(paths) + 1
        return sizes / sizes.sum(axis=1, keepdims=True)

    def sweep(self, paths: Paths, redraws: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """`update_paths` under the model of `paths`."""
        model, view = paths.model, self.problem.view
        scores, correction = model.scores(), model.prior.correction
        scores, loads = replace(scores, offsets=0 * scores.offsets), np.zeros(redraws.shape)
        if correction is not Correction.NODE_AND_LAYER:
            # Each time has its own expected degree, where the static sweep has one for all.
            rates = model.rate_ratios()[1].transpose(2, 1, 0).reshape(-1, paths.k)
            exposure = self.problem.n if correction is Correction.NONE else view.totals.sum()
            loads = (rates * view.totals[:, None])[self.channels].sum(axis=1) / exposure
            scores = replace(scores, per_edge=0 * scores.per_edge)
        by_degree = correction is Correction.NODE
        return update_paths(
            view, self.channels, paths.labels, scores, loads, redraws, self._degrees, by_degree
        )

    def connectivity(
        self, paths: Paths, numbers: np.ndarray, threshold: float | None
    ) -> Connectivity:
        view, sizes = self.problem.view, self._sizes(paths)
        given = weights_as_given(view, threshold, self.layers, paths.labels, paths.raw, self.times)
        times, sources, targets, weights = sent_cells(given, view.n_layers, self.layers)
        pairs = sizes[times, sources] * (sizes[times, targets] - (sources == targets))
        shape = self.layers.size, paths.k, paths.k
        return Connectivity(times, numbers[sources], numbers[targets], weights, pairs, shape)

    def _sizes(self, paths: Paths) -> np.ndarray:
        assert paths.model.counts.members is not None
        return paths.model.counts.members.T[self.channels[:, 0]]

    @cached_property
    def _degrees(self) -> Handle:
        return self.problem.view.send(self.problem.view.degrees)
