"""Modularity, with each layer compared against its own degrees (Newman and Girvan 2004).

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
    def of(cls, counts: BlockCounts, prior: Prior) -> "Modularity":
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
        return Scores(slots, votes, np.zeros(self.k), -_shares(self.counts).T)

    def merge_gains(self, pairs: np.ndarray, cells: Arrays) -> np.ndarray:
        a, b = pairs.T
        observed = sp.csr_array((cells[3], cells[:2]), (self.k, self.k))[a, b]
        return observed - np.vecdot(self.counts.edges.degrees[a], _shares(self.counts)[b])


def _shares(counts: BlockCounts) -> np.ndarray:
    """[a, c]: group a's share of the far ends of channel c."""
    degrees = counts.edges.degrees[:, counts.edges.transposes]
    return degrees / np.maximum(degrees.sum(axis=0), 1e-30)
