"""The Poisson block model of one labelling, from its table of counts alone."""

from dataclasses import dataclass, replace
from functools import cached_property
from math import lgamma

import numpy as np
from scipy.special import gammaln, xlogy

from dmlsbm.algorithms.activity import Activity, kind_totals
from dmlsbm.algorithms.evidence import FreeRates, InsideRates, Rates, cell_evidence
from dmlsbm.memberships import pair_counts

_MOST_POOLING = 30.0  # the most pseudo-ties by which a layer leans on the others
_TINY = 1e-30


@dataclass(frozen=True, eq=False)
class BlockModel:
    counts: np.ndarray  # [c, a, b]: weight in channel c from group a to b; no group is empty
    sizes: np.ndarray
    activity: Activity
    mirror: np.ndarray  # as in `Ties`
    kinds: int
    # With an activity for each node and layer, when a node has its ties is no part of the model.
    # Yet groups do come and go together, so it counts as a second, overdispersed observation.
    trust: float = 0.0

    @property
    def k(self) -> int:
        return self.sizes.size

    @cached_property
    def totals(self) -> np.ndarray:
        return self.counts.sum(axis=(1, 2))

    @cached_property
    def exposures(self) -> np.ndarray:
        """[c, a]: the share of channel c's tie ends that group a would have if groups were moot."""
        ends = self.sizes[None] if self.activity is Activity.NONE else self.counts.sum(axis=2)
        if self.activity is Activity.NODE:
            ends = kind_totals(ends.T, self.kinds).T
        shares = ends / np.maximum(ends.sum(axis=1, keepdims=True), _TINY)
        return np.broadcast_to(shares, self.counts.shape[:2])

    @cached_property
    def expected(self) -> np.ndarray:
        """The counts to expect if groups were moot."""
        if self.activity is Activity.NONE:
            pairs = np.maximum(pair_counts(self.sizes), 0)
            return self.totals[:, None, None] * (pairs / pairs.sum())
        exposures = self.exposures
        return (self.totals[:, None] * exposures)[:, :, None] * exposures[self.mirror][:, None, :]

    @cached_property
    def ratios(self) -> np.ndarray:
        """Counts over expected counts. Thin layers lean on the rest as far as layers agree."""
        counts, expected = self._cells[1]
        common = ((counts + 0.5) / (expected + 0.5))[np.arange(len(self.counts)) % self.kinds]
        means = self.expected * common
        variance = ((self.counts - means) ** 2 - self.counts).sum() / max((means**2).sum(), _TINY)
        pseudo = 1 / min(max(variance, 1 / _MOST_POOLING), 1)
        return common * (self.counts + pseudo) / (means + pseudo)

    def tables(self) -> tuple[np.ndarray, np.ndarray]:
        """A node's log-probability of group a, up to a constant, as two tables.

        It is offsets[a], plus weight * tables[c, b, a] for each tie in channel c to group b.
        """
        # The expected degree in each channel of a member of a, against that of an average node.
        loads = np.einsum("cab,cb->ca", self.ratios, self.exposures[self.mirror])
        tables, offsets = np.log(self.ratios).mT, np.log(self.sizes)
        if self.activity is Activity.NONE:
            return tables, offsets - self.totals @ loads / self.sizes.sum()
        if self.activity is Activity.NODE:
            weighted = kind_totals(self.totals * loads.T, self.kinds)
            loads = (weighted / np.maximum(kind_totals(self.totals, self.kinds), _TINY)).T
        else:
            seen, due = self.trust * self._timing
            loads = loads - self.trust * np.log((seen + 1) / (due + 1))
        return tables - loads[:, None, :], offsets

    def channel_gains(self) -> np.ndarray:
        """Each channel's part in the log-likelihood ratio of these groups against one group."""
        ratios = self.counts / np.maximum(self.expected, _TINY)
        return xlogy(self.counts, ratios).sum(axis=(1, 2)) / 2  # a tie is two entries

    @cached_property
    def evidence(self) -> float:
        """The log Bayes factor of this labelling against a single group.

        Rates are integrated out under the likeliest prior, and group shares under Dirichlet(1).
        """
        return self.evidence_at(self.trust)

    def evidence_at(self, trust: float) -> float:
        ties = self._likeliest_rates.evidence
        return ties + _label_evidence(self.sizes) + self.timing_evidence(trust)

    def timing_evidence(self, trust: float) -> float:
        """What it adds that groups have their ties in different layers."""
        if self.activity is not Activity.NODE_AND_LAYER or not trust:
            return 0.0
        timing = trust * self._timing
        return cell_evidence(*timing).sum() - cell_evidence(*timing.sum(axis=2)).sum()

    def timing_gains(self, group: int, trust: float) -> np.ndarray:
        """What merging each group with `group` adds to `timing_evidence`."""
        if self.activity is not Activity.NODE_AND_LAYER:
            return np.zeros(self.k)
        timing = trust * self._timing
        apart = cell_evidence(*timing).sum(axis=0)
        return cell_evidence(*timing + timing[..., [group]]).sum(axis=0) - apart - apart[group]

    @cached_property
    def _timing(self) -> np.ndarray:
        """[seen or expected, c, a]: group a's tie ends in channel c."""
        due = self.totals[:, None] * self.corrected(Activity.NODE).exposures
        return np.stack([self.counts.sum(axis=2), due])

    def corrected(self, activity: Activity) -> "BlockModel":
        return self if activity is self.activity else replace(self, activity=activity)

    def merged(self, keep: int, drop: int) -> "BlockModel":
        into = np.delete(np.eye(self.k), drop, axis=1)
        into[drop] = into[keep]
        return replace(self, counts=into.T @ self.counts @ into, sizes=self.sizes @ into)

    def merge_gains(self, group: int) -> np.ndarray:
        """What merging each other group with `group` adds to the evidence."""
        gains = self._likeliest_rates.merge_gains(group)
        n, k, sizes = self.sizes.sum(), self.k, self.sizes
        gains += gammaln(sizes + sizes[group] + 1) - gammaln(sizes + 1) - lgamma(sizes[group] + 1)
        gains += np.log((n + k - 1) / (k * max(k - 1, 1)))
        gains += self.timing_gains(group, self.trust)
        gains[group] = -np.inf
        return gains

    @property
    def could_hide_groups(self) -> bool:
        """Whether these groups differ mostly in their ties to themselves.

        Two such groups, once joined, have the same ties to every group, so no split finds them.
        """
        inside = max(InsideRates(cells, self._undirected).evidence for cells in self._cells)
        return self.k > 1 and inside > self._likeliest_rates.evidence / 2

    @cached_property
    def _cells(self) -> tuple[np.ndarray, np.ndarray]:
        """[seen or expected, c, a, b], for layers with rates of their own or all with the same."""
        layered = np.stack([self.counts, self.expected])
        return layered, layered.reshape(2, -1, self.kinds, self.k, self.k).sum(axis=1)

    @cached_property
    def _likeliest_rates(self) -> Rates:
        priors = (FreeRates, InsideRates) if self.k > 2 else (FreeRates,)
        options = (prior(cells, self._undirected) for prior in priors for cells in self._cells)
        return max(options, key=lambda rates: rates.evidence)

    @property
    def _undirected(self) -> bool:
        return bool(self.mirror[0] == 0)


def _label_evidence(sizes: np.ndarray) -> float:
    k = sizes.size
    return lgamma(k) + lgamma(k + 1) - lgamma(sizes.sum() + k) + gammaln(sizes + 1).sum()
