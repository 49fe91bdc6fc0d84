"""The objective: the log posterior of the labels under a Poisson block model.

It is a function of the counts alone. With m edges between two groups where e are expected,

    evidence = Σ m log(m / e) − the price of the rates + log p(labels) + log p(degrees),

each term taken against a single group. docs/methods.md gives it in full.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product
from typing import ClassVar

import numpy as np
import scipy.sparse as sp
from scipy.special import xlogy

from dmlsbm.engine.sweeps import DENSE_GROUPS, Scores
from dmlsbm.engine.threads import WORTH_THREADS, thread_map, thread_ranges
from dmlsbm.sbm import likelihood, settings
from dmlsbm.sbm.counts import BlockCounts, Design, Prior, hub_prices
from dmlsbm.sbm.degrees import Correction
from dmlsbm.sbm.variation import ByLayer

_TINY = 1e-30


@dataclass(frozen=True, eq=False)
class Model:
    """The rates that suit some counts under one prior, and the objective's value."""

    rule: ClassVar = "split-merge"  # its name as a rule for choosing K

    counts: BlockCounts
    prior: Prior
    edge_evidence: float
    listed: np.ndarray
    rates: np.ndarray  # of each channel's background
    prices: np.ndarray  # of listing a cell between groups, and inside one

    @property
    def is_best(self) -> bool:
        """Whether `best` has been asked about these counts, and chose this prior."""
        return self.prior in self.counts.best_priors

    @classmethod
    def of(cls, counts: BlockCounts, prior: Prior) -> Model:
        table, _, _, expected = counts.design(*prior[:2])
        logs = np.maximum(table.weights, _TINY)
        logs /= expected
        args = (
            table.cells,
            expected,
            np.log(logs, out=logs),
            table.transposes,
            counts.k,
            prior.dispersion,
        )
        model = cls(counts, prior._replace(concentration=np.inf), *likelihood.fit_rates(*args))
        return model.varying(prior.concentration)

    def varying(self, concentration: float) -> Model:
        """This model with each layer's rates varying about its shared ones."""
        if concentration == np.inf:
            return self
        evidence = self.edge_evidence + self.by_layer.evidence(concentration) - settings.DECISIVE
        prior = self.prior._replace(concentration=concentration)
        return replace(self, prior=prior, edge_evidence=evidence)

    @cached_property
    def by_layer(self) -> ByLayer:
        table, exposures, _, _ = self.design
        return ByLayer.of(table.selected(self.listed), self.counts.edges, exposures)

    @classmethod
    def best(cls, counts: BlockCounts, corrections: list[Correction] | None = None) -> Model:
        """The model under the likeliest prior."""
        layered = counts.edges.transposes.size > counts.slices

        def best_under(choice: tuple[Correction, bool]) -> Model:
            return max(cls._while_rising(counts, *choice), key=lambda model: model.evidence)

        choices = product(corrections or counts.plausible_corrections, (True, False)[: 1 + layered])
        threads = None if 16 * counts.edges.weights.size > WORTH_THREADS else 1
        best = max(thread_map(best_under, choices, threads), key=lambda model: model.evidence)
        counts.forget_designs(but=best.prior[:2])
        vars(counts).pop("_layered", None)  # the search holds several models, and this is large
        if corrections is None:
            counts.best_priors.add(best.prior)
        return best

    @classmethod
    def _while_rising(
        cls, counts: BlockCounts, correction: Correction, shared: bool
    ) -> Iterator[Model]:
        """Models on the way to the likeliest dispersion. It can have two peaks: one with many
        listed cells and a calm background, and one near Pearson's estimate with few."""

        def at(power: int) -> Model:
            return cls.of(counts, Prior(correction, shared, 4.0**power if power > -2 else 0.0))

        yield (model := at(-2))
        if shared and counts.edges.transposes.size > counts.slices:
            yield model.varying(model.by_layer.best_concentration())
        power, start = -1, round(math.log(model.background_variance() + _TINY, 4))
        while power < 1 and (higher := at(power)).edge_evidence > model.edge_evidence + 1e-6:
            yield (model := higher)
            power += 1
        if start > power or power == 1:
            start = max(start, power)
            yield (model := at(start))
            for step in (-1, 1):
                for each in range(start + step, power - 1 if step < 0 else start + 8, step):
                    if not (other := at(each)).edge_evidence > model.edge_evidence:
                        break
                    yield (model := other)

    def background_variance(self) -> float:
        """Pearson's statistic for each cell between groups."""
        table, _, _, expected = self.design
        between = table.groups != table.partners
        m = table.weights[between]
        rate = m.sum() / max(table.weights.sum() - expected[~between].sum(), _TINY) + _TINY
        cells = np.count_nonzero(table.degrees.any(axis=0)) * self.k * (self.k - 1) / 2
        return max(m @ (m / expected[between]) / rate - m.sum(), 0) / max(cells, 1)

    @property
    def k(self) -> int:
        return self.counts.k

    @property
    def design(self) -> Design:
        return self.counts.design(*self.prior[:2])

    @property
    def evidence(self) -> float:
        """The objective: the log Bayes factor of the labels against a single group."""
        counts, correction = self.counts, self.prior.correction
        value = self.edge_evidence + counts.label_evidence + counts.degree_evidence[correction]
        if correction is not Correction.NONE:
            value -= counts.hub_price
        if correction is Correction.NODE_AND_LAYER:
            value += counts.timing_fit[0]
        return float(value)

    def scores(self) -> Scores:
        """A node's log posterior for each group, given these rates and its neighbours' labels."""
        counts, (table, exposures, _, _) = self.counts, self._voting_design
        (slots, neighbours, groups, ratios), loads = self.rate_ratios()
        n_channels, totals = counts.edges.transposes.size, exposures.sum(axis=0) ** 2
        offsets, per_edge, timing = np.log(counts.sizes + _TINY), np.zeros((1, self.k)), None
        if self.prior.correction is Correction.NODE_AND_LAYER:
            per_edge = -np.log(loads.transpose(2, 1, 0).reshape(n_channels, self.k))
            if (concentration := counts.timing_fit[1]) < np.inf:
                timing = np.log(counts.timing / counts.timing_shares + concentration).T
                timing -= np.log(counts.timing.sum(axis=1) + concentration)
        elif self.prior.correction is Correction.NODE:
            per_edge = -np.log(np.tensordot(loads, totals) / totals.sum())[None]
        else:
            offsets = offsets - np.tensordot(loads, totals) / counts.sizes.sum()
        votes = slots, neighbours, groups, np.log(ratios)
        return Scores(
            np.arange(n_channels) % table.transposes.size, votes, offsets, per_edge, timing
        )

    def rate_ratios(self) -> tuple[tuple[np.ndarray, ...], np.ndarray]:
        """The posterior mean rates that differ from that of an empty cell, over that rate, as
        arrays of channel, partner, group and ratio. Also [a, channel, layer]: the mean rate of a's
        edges, by which its members have more of them than others."""
        (table, _, _, expected), rates = self.design, self.rates
        # With many groups, only listed cells are few enough to vote.
        spread = self.prior.dispersion if self.k <= DENSE_GROUPS else 0.0
        chosen = np.flatnonzero(self.listed | (table.weights > 0) if spread else self.listed)
        groups, partners, channels, m = table.selected(chosen).cells
        means = rates[channels] * expected[chosen]
        own = self.listed_ratios(chosen) * (1 + spread)
        ratios = np.where(self.listed[chosen], own, 1 + spread * m / means)
        if self.prior.concentration < np.inf:
            ratios = ratios[:, None] * self.by_layer.ratios(self.prior.concentration)
            layers, rates = np.arange(ratios.shape[1]), np.tile(rates, ratios.shape[1])
            channels = (channels[:, None] + layers * self.counts.slices).ravel()
            groups, partners = groups.repeat(layers.size), partners.repeat(layers.size)
        table, exposures, _, _ = self._voting_design
        ratios, others = ratios.ravel(), table.transposes[channels]
        back = (groups != partners) | (channels != others)
        groups, partners = np.append(groups, partners[back]), np.append(partners, groups[back])
        channels, others = np.append(channels, others[back]), np.append(others, channels[back])
        ratios, width = np.append(ratios, ratios[back]), np.int64(table.transposes.size)

        shares = (exposures / np.maximum(exposures.sum(axis=0), _TINY)).reshape(self.k * width, -1)
        places = groups * width + channels, partners * width + others
        excess = sp.coo_array((ratios - 1, places), (len(shares),) * 2) @ shares
        loads = np.maximum(1 + excess.reshape(exposures.shape), 1e-9)
        return (channels, partners, groups, ratios), loads * rates[:, None] / (1 + spread)

    @property
    def _voting_design(self) -> Design:
        correction, shared, _, concentration = self.prior
        return self.counts.design(correction, shared and concentration == np.inf)

    def listed_ratios(self, chosen: np.ndarray) -> np.ndarray:
        """These cells' own rates over the background's. An empty cell counts half an edge."""
        table, _, _, expected = self.design
        means = self.rates[table.channels[chosen]] * expected[chosen]
        return np.maximum(table.weights[chosen], np.minimum(means, 1) / 2) / means

    def split_prices(self) -> np.ndarray:
        """Of dividing each group by its inner edges: a second cell inside, and one between."""
        return 2 * settings.RATE_PRICE + self.prices[0] + np.log1p(self.counts.volumes / 4) / 2

    def merge_gains(self, pairs: np.ndarray, cells: likelihood.Arrays) -> np.ndarray:
        """What merging each pair adds to the objective, if the background rates and prices stay.

        `cells` are those of the design's table, both ways.
        """
        counts, (a, b), gains = self.counts, pairs.T, self._edge_gains(pairs, cells)
        sizes, volumes = counts.sizes, counts.volumes
        gains += counts.label_gains(a, b)
        if self.prior.correction is not Correction.NONE:
            apart = hub_prices(volumes, sizes)
            gains += apart[a] + apart[b] - hub_prices(volumes[a] + volumes[b], sizes[a] + sizes[b])
        if self.prior.correction is Correction.NODE_AND_LAYER and counts.timing_fit[0]:
            law = counts.timing_shares, counts.timing_fit[1]
            apart = likelihood.profile_evidence(counts.timing, *law)
            for part in np.array_split(np.arange(len(pairs)), 1 + len(pairs) // self.k):
                together = counts.timing[a[part]] + counts.timing[b[part]]
                gains[part] += likelihood.profile_evidence(together, *law)
            gains -= apart[a] + apart[b]
        return gains

    def _edge_gains(self, pairs: np.ndarray, cells: likelihood.Arrays) -> np.ndarray:
        table, exposures, loops, _ = self.design
        inside, own = np.zeros(loops.shape), table.groups == table.partners
        inside[table.groups[own], table.channels[own]] = table.weights[own]
        ptr = np.searchsorted(cells[0], np.arange(self.k + 1, dtype=np.uint32))
        design = table.transposes, exposures, loops
        rates = self.rates, self.prices, self.prior.dispersion

        def of_pairs(first: int, end: int) -> np.ndarray:
            return likelihood.merge_gains(pairs[first:end], ptr, cells, inside, *design, *rates)

        return np.concatenate(thread_ranges(of_pairs, 4 * np.diff(ptr)[pairs].sum(axis=1)))

    def channel_gains(self) -> np.ndarray:
        """Each channel's part in the log-likelihood ratio of these groups against one group."""
        table, _, _, expected = self.counts.design(self.prior.correction, False)
        gains = xlogy(table.weights, table.weights / expected)
        return np.bincount(table.channels, gains, table.transposes.size)
