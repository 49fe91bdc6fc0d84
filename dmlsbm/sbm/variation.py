"""Rates that the layers share, and about which each layer varies.

A listed pair's edges are divided among the layers by a Dirichlet-multinomial law. A pattern too
slight to pay for a rate in each of hundreds of layers then still counts.
"""

from typing import NamedTuple

import numpy as np

from dmlsbm.compiler import kernel
from dmlsbm.engine.counts import Table
from dmlsbm.sbm.likelihood import Arrays, fit_profiles, profile_evidence


class ByLayer(NamedTuple):
    """Some cells of the pooled table x layers."""

    counts: np.ndarray
    shares: np.ndarray  # of the cell's expected edges

    @classmethod
    def of(cls, cells: Table, layered: Table, exposures: np.ndarray) -> ByLayer:
        """`exposures` are those of the pooled table."""
        slices = cells.transposes.size
        counts = _spread(cells.cells, layered.cells, slices, layered.transposes.size // slices)
        expected = layered.degrees.sum(axis=0).reshape(-1, slices).T[cells.channels]
        if exposures.shape[2] > 1:
            others = cells.transposes[cells.channels]
            expected = exposures[cells.groups, cells.channels] * exposures[cells.partners, others]
        return cls(counts, expected / np.maximum(expected.sum(axis=1, keepdims=True), 1e-30))

    def best_concentration(self) -> float:
        return fit_profiles(self.counts, self.shares)[1]

    def evidence(self, concentration: float) -> float:
        return profile_evidence(self.counts, self.shares, concentration).sum()

    def ratios(self, concentration: float) -> np.ndarray:
        """Each layer's posterior mean rate over the shared one."""
        totals = self.counts.sum(axis=1, keepdims=True)
        return (self.counts / (self.shares + 1e-30) + concentration) / (totals + concentration)


@kernel
def _spread(pooled: Arrays, layered: Arrays, slices: int, n_layers: int) -> np.ndarray:
    groups, partners, channels, weights = layered
    counts, first = np.zeros((pooled[0].size, n_layers)), 0
    for cell in range(len(counts)):
        pair = pooled[0][cell], pooled[1][cell]
        while first < groups.size and (groups[first], partners[first]) < pair:
            first += 1
        at = first
        while at < groups.size and (groups[at], partners[at]) == pair:
            if channels[at] % slices == pooled[2][cell]:
                counts[cell, channels[at] // slices] = weights[at]
            at += 1
    return counts
