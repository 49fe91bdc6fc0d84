"""The planted partition model: groups differ only in how much they favour themselves.

A real network has finer structure than any block model holds. The full model then spends its groups
on cutting up the largest ones, and this one cannot. In layer l, group a's inside rate is r_l s_a,
and all pairs of groups share one rate between them.
"""

from dataclasses import dataclass, replace

import numpy as np
import scipy.sparse as sp

from dmlsbm.engine.sweeps import Scores
from dmlsbm.sbm.counts import BlockCounts, Prior
from dmlsbm.sbm.degrees import Correction
from dmlsbm.sbm.likelihood import Arrays
from dmlsbm.sbm.model import Model
from dmlsbm.sbm.settings import LABEL_WEIGHT


@dataclass(frozen=True, eq=False)
class PlantedPartition(Model):
    rule = "planted-partition"

    inside_rates: np.ndarray  # r, for each channel
    sums: np.ndarray  # for each group, over its inside cells: see `_values`

    @classmethod
    def of(cls, counts: BlockCounts, prior: Prior) -> PlantedPartition:
        table, _, _, expected = counts.design(*prior[:2])
        own, width = table.groups == table.partners, table.transposes.size
        slots = np.minimum(np.arange(width), table.transposes)
        groups, channels = table.groups[own], table.channels[own]
        m, e = table.weights[own], expected[own]
        totals = np.bincount(slots[table.channels], table.weights, width)
        inside = np.array([np.bincount(channels, x, width) for x in (m, e)])
        between = np.maximum(totals - inside, 0)
        inside_rates, rates = (((x[0] + 1) / (x[1] + 1))[slots] for x in (inside, between))
        terms = [m, m * np.log(inside_rates / rates)[channels]]
        terms += [e * inside_rates[channels], e * rates[channels]]
        sums = np.array([np.bincount(groups, term, counts.k) for term in terms])
        value = _values(sums).sum() + totals @ (np.log(rates) - rates + 1)
        return cls(counts, prior, float(value), own, rates, np.zeros(2), inside_rates, sums)

    @classmethod
    def best(cls, counts: BlockCounts, corrections: list[Correction] | None = None) -> Model:
        return cls.of(counts, Prior(max(counts.degree_evidence), False, 0.0))

    @property
    def evidence(self) -> float:
        return self.edge_evidence + LABEL_WEIGHT * self.counts.label_evidence

    def scores(self) -> Scores:
        offsets = LABEL_WEIGHT * np.log(self.counts.sizes + 1e-30)
        return replace(super().scores(), offsets=offsets, timing=None)

    def listed_ratios(self, chosen: np.ndarray) -> np.ndarray:
        groups, _, channels, _ = self.design.table.selected(chosen).cells
        return (self.inside_rates / self.rates)[channels] * _strengths(self.sums)[groups]

    def split_prices(self) -> np.ndarray:
        return np.zeros(self.k)

    def merge_gains(self, pairs: np.ndarray, cells: Arrays) -> np.ndarray:
        (table, exposures, _, _), (a, b) = self.design, pairs.T
        groups, partners, channels, weights = cells
        between = [
            sp.csr_array((each, (groups, partners)), (self.k, self.k))[a, b]
            for each in (weights, weights * np.log(self.inside_rates / self.rates)[channels])
        ]
        expected = exposures[a, :, 0] * exposures[:, table.transposes, 0][b]
        between += [expected @ self.inside_rates, expected @ self.rates]
        apart = _values(self.sums)
        together = _values(self.sums[:, a] + self.sums[:, b] + between)
        return together - apart[a] - apart[b] + LABEL_WEIGHT * self.counts.label_gains(a, b)


def _strengths(sums: np.ndarray) -> np.ndarray:
    return (sums[0] + 1) / (sums[2] + 1)


def _values(sums: np.ndarray) -> np.ndarray:
    """What each group adds to the log-likelihood, from Σ m, Σ m log(r / q), Σ e r and Σ e q, where
    q is the rate between groups."""
    strengths = _strengths(sums)
    return sums[1] + sums[0] * np.log(strengths) - strengths * sums[2] + sums[3]
