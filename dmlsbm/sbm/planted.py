"""The planted partition model: in each layer, one rate inside all groups and one between them.

A real network has finer structure than any block model holds. The full model then spends its groups
on cutting up the largest ones, and this one cannot. Its likelihood is multilayer modularity, with
each layer's weight and resolution fitted (Newman 2016).
"""

from dataclasses import dataclass, replace

import numpy as np
import scipy.sparse as sp
from scipy.special import xlogy

from dmlsbm.engine.sweeps import Scores
from dmlsbm.sbm.degrees import Correction
from dmlsbm.sbm.likelihood import Arrays
from dmlsbm.sbm.model import BlockCounts, Model, Prior


@dataclass(frozen=True, eq=False)
class PlantedPartition(Model):
    inside_rates: np.ndarray

    @classmethod
    def of(cls, counts: BlockCounts, prior: Prior) -> "PlantedPartition":
        table, _, _, expected = counts.design(*prior[:2])
        own, width = table.groups == table.partners, table.transposes.size
        slots = np.minimum(np.arange(width), table.transposes)
        totals = np.bincount(slots[table.channels], table.weights, width)
        inside = [np.bincount(table.channels[own], x[own], width) for x in (table.weights, expected)]
        observed, expected = (np.array([x, np.maximum(totals - x, 0)]) for x in inside)
        value = xlogy(observed, observed / np.maximum(expected, 1e-9)).sum()
        value -= (counts.k > 1) * np.log1p(totals).sum() / 2
        rates = ((observed + 1) / (expected + 1))[:, slots]
        return cls(counts, prior, float(value), own, rates[1], np.zeros(2), rates[0])

    @classmethod
    def best(cls, counts: BlockCounts, corrections: list[Correction] | None = None) -> "Model":
        return cls.of(counts, Prior(max(counts.degree_evidence), False, 0.0))

    @property
    def evidence(self) -> float:
        """Every node is as likely to be in one group as in another."""
        return self.edge_evidence - self.counts.sizes.sum() * np.log(self.k)

    def scores(self) -> Scores:
        return replace(super().scores(), offsets=np.zeros(self.k), timing=None)

    def listed_ratios(self, chosen: np.ndarray) -> np.ndarray:
        return (self.inside_rates / self.rates)[self.design.table.channels[chosen]]

    def merge_gains(self, pairs: np.ndarray, cells: Arrays) -> np.ndarray:
        (table, exposures, _, _), (a, b) = self.design, pairs.T
        groups, partners, channels, weights = cells
        weights = weights * np.log(self.inside_rates / self.rates)[channels]
        observed = sp.csr_array((weights, (groups, partners)), (self.k, self.k))[a, b]
        left = exposures[..., 0] * (self.inside_rates - self.rates)
        expected = np.einsum("pc,pc->p", left[a], exposures[..., 0][:, table.transposes][b])
        return observed - expected + self.counts.sizes.sum() * np.log(self.k / (self.k - 1))
