"""Modularity of the summed layers (Newman and Girvan 2004).

It is a planted partition whose rates are fixed and not fitted. That sets a scale in a network that
has none of its own, where ever finer groups fit ever better.
"""

from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp

from dmlsbm.engine.sweeps import Scores
from dmlsbm.sbm.counts import BlockCounts, Prior
from dmlsbm.sbm.degrees import Correction
from dmlsbm.sbm.likelihood import Arrays
from dmlsbm.sbm.model import Model


@dataclass(frozen=True, eq=False)
class Modularity(Model):
    """Its evidence is the weight inside groups, less what the degrees lead one to expect."""

    rule = "modularity"

    @classmethod
    def of(cls, counts: BlockCounts, prior: Prior) -> Modularity:
        table = counts.edges
        own = table.groups == table.partners
        expected = (table.degrees * _shares(counts)).sum() / 2
        excess = float(table.weights[own].sum() - expected)
        return cls(counts, prior, excess, own, np.empty(0), np.empty(0))

    @classmethod
    def best(cls, counts: BlockCounts, corrections: list[Correction] | None = None) -> Model:
        return cls.of(counts, Prior(max(counts.degree_evidence), True, 0.0))

    @property
    def evidence(self) -> float:
        return self.edge_evidence

    def scores(self) -> Scores:
        groups, slots = np.arange(self.k), np.zeros(self.counts.edges.transposes.size, int)
        votes = 0 * groups, groups, groups, np.ones(self.k)
        # The log ratio of the rates inside and between groups makes probabilities of the scores.
        weights = self.counts.edges.weights
        inside = np.array([0, -self.evidence]) + weights[self.listed].sum()
        odds = (np.maximum(inside, 0) + 1) / (np.maximum(weights.sum() - inside, 0) + 1)
        contrast = max(np.log(odds[0] / odds[1]), 1)
        return Scores(slots, votes, np.zeros(self.k), -_shares(self.counts).T) * contrast

    def split_prices(self) -> np.ndarray:
        return np.zeros(self.k)

    def merge_gains(self, pairs: np.ndarray, cells: Arrays) -> np.ndarray:
        a, b = pairs.T
        observed = sp.csr_array((cells[3], cells[:2]), (self.k, self.k))[a, b]
        return observed - np.vecdot(self.counts.edges.degrees[a], _shares(self.counts)[b])


def _shares(counts: BlockCounts) -> np.ndarray:
    """[a, c]: group a's share of the far ends of the edges of c's direction and sign."""
    degrees = counts.edges.degrees[:, counts.edges.transposes]
    summed = degrees.reshape(counts.k, -1, counts.slices).sum(axis=1)
    return np.tile(
        summed / np.maximum(summed.sum(axis=0), 1e-30), degrees.shape[1] // counts.slices
    )
