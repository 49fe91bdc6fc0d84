"""The planted partition model, as a second opinion where like ties to like.

A real network has finer structure than K groups can hold. The full likelihood then spends its
groups on cutting up the largest ones. With one rate inside groups and one between, it cannot.
"""

from dataclasses import replace
from functools import cached_property

import numpy as np

from dmlsbm.algorithms import sweeps
from dmlsbm.algorithms.activity import Activity
from dmlsbm.algorithms.blockmodel import BlockModel
from dmlsbm.algorithms.merging import merge_down, merge_path
from dmlsbm.algorithms.refine import Fit, describe
from dmlsbm.algorithms.search import Search
from dmlsbm.algorithms.sweeps import Doubts

_ASSORTATIVE = 0.8  # blocks drawn at random give a half
_SMALLEST_GROUP = 3
_RESTING, _PATIENCE, _SETTLED = 0.3, 3, 1e-5


class PlantedPartition(BlockModel):
    @classmethod
    def of(cls, model: BlockModel, trust: float = 0.0) -> "PlantedPartition":
        activity = Activity.NODE_AND_LAYER
        return cls(model.counts, model.sizes, activity, model.mirror, model.kinds, trust)

    @cached_property
    def inside_and_between(self) -> np.ndarray:
        """[seen or expected, inside groups or between them, channel]."""
        inside = np.trace([self.counts, self.expected], axis1=2, axis2=3)
        return np.maximum(np.stack([inside, self.totals - inside], axis=1), 1e-30)

    @cached_property
    def rates(self) -> np.ndarray:
        seen, due = self.inside_and_between
        return (seen + 1) / (due + 1)

    @cached_property
    def ratios(self) -> np.ndarray:
        return np.where(np.eye(self.k), *self.rates[:, :, None, None])

    @cached_property
    def evidence(self) -> float:
        """The log-likelihood ratio. There are two rates a channel whatever the labels."""
        seen, due = self.inside_and_between
        return float((seen * np.log(seen / due)).sum() / 2) + self.timing_evidence(self.trust)

    def modularity_gains(self, model: BlockModel, group: int) -> np.ndarray:
        """What merges in `model` gain at these rates: multilayer modularity, with each layer's
        weight and resolution estimated."""
        inside, between = self.rates
        gains = np.log(inside / between) @ model.counts[:, group]
        gains -= (inside - between) @ model.expected[:, group]
        gains += model.timing_gains(group, self.trust)
        gains[group] = -np.inf
        return gains


def is_assortative(fit: Fit) -> bool:
    """Whether nearly all of each layer's modularity spectrum, by squared size, is positive."""
    model = PlantedPartition.of(fit.model)
    scale = 1 / np.sqrt(np.maximum(model.counts.sum(axis=2) + model.counts.sum(axis=1), 1e-30))
    excess = model.counts - model.expected
    values = np.linalg.eigvalsh((excess + excess.mT) * scale[:, :, None] * scale[:, None, :])
    energy = values**2 * model.totals[:, None]
    return bool(energy[values > 0].sum() > _ASSORTATIVE * energy.sum())


def modularity_by_k(fit: Fit) -> dict[int, float]:
    """Multilayer modularity as `fit` is merged greedily by it."""

    def gains_of(model: BlockModel, group: int) -> np.ndarray:
        gains = (model.counts - model.expected)[:, group].sum(axis=0)
        gains[group] = -np.inf
        return gains

    return {
        model.k: float((model.counts - model.expected).sum(axis=0).trace() / model.totals.sum())
        for model, _ in merge_path(PlantedPartition.of(fit.model), gains_of)
    }


def most_cohesive(search: Search, best: Fit, others: list[Fit]) -> Fit:
    """The best planted partition with as many groups as `best`, from any of these starts."""
    k, guide = best.k, PlantedPartition.of(best.model, best.model.trust)
    starts = (
        replace(fit, model=PlantedPartition.of(fit.model, guide.trust))
        for fit in others
        if fit.k >= k
    )
    ends = (_climb(search, merge_down(fit, k, guide.modularity_gains)) for fit in starts)
    # A stray node or two is no group: such a fit has merged real ones and made up the number.
    whole = [fit for fit in ends if fit.model.sizes.min() >= _SMALLEST_GROUP]
    return search.restart(max(whole, key=lambda fit: fit.model.evidence)) if whole else best


def _climb(search: Search, fit: Fit) -> Fit:
    """Hard sweeps while the likelihood rises. K is given, so no group may wither."""
    ties, k, trust = search.ties, fit.k, fit.model.trust

    def planted(labels: np.ndarray, counts: np.ndarray | None, doubts: Doubts) -> Fit:
        full = describe(ties, labels, k, counts, doubts)
        return replace(full, model=PlantedPartition.of(full.model, trust))

    best = fit = planted(fit.labels, None, fit.doubts)
    failures = 0
    while failures < _PATIENCE:
        tables, offsets = fit.model.tables()
        labels, doubts = sweeps.most_likely(
            ties.job, ties.gains, fit.labels, tables, 0 * offsets, ties.is_active
        )
        if np.array_equal(labels, fit.labels):
            return replace(fit, doubts=doubts) if fit is best else best
        # All moving at once can swing for ever, so some sit each sweep out.
        resting = ties.of_all_nodes(search.rng.random(ties.active.size) < _RESTING)
        labels[resting] = fit.labels[resting]
        least = np.minimum(fit.model.sizes, _SMALLEST_GROUP)
        while (withered := np.bincount(ties.of_active(labels), minlength=k) < least).any():
            labels = np.where(withered[fit.labels], fit.labels, labels)
        counts = sweeps.retally(ties, fit.model.counts, fit.labels, labels)
        fit = planted(labels, counts, doubts)
        if fit.model.evidence > best.model.evidence * (1 + _SETTLED):
            best = fit
        else:
            failures += 1
    return best
