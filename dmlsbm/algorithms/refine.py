"""Likelihood refinement: estimate the block model, move each node to its best group, repeat."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.special import entr

from dmlsbm.algorithms import sweeps
from dmlsbm.algorithms.activity import choose_activity
from dmlsbm.algorithms.blockmodel import BlockModel
from dmlsbm.algorithms.operators import layer_cores, mix_layers
from dmlsbm.algorithms.sweeps import Doubts
from dmlsbm.algorithms.ties import Ties
from dmlsbm.engine.tall import Tall
from dmlsbm.labels import compact

_SETTLED = 2e-4  # share of nodes that moved
_NEARLY_SETTLED = 0.02  # from here on, nodes that were sure are not asked again
_GROWING = 1.1  # a group's size over that before the sweep
_CRISP, _FAINT = 0.01, 0.15  # shares of labels expected to be wrong
_STEP = 0.8  # of a soft update: all nodes move at once, and full steps can swing for ever


@dataclass(frozen=True, eq=False)
class Fit:
    """A labelling and its model. Inactive nodes carry any label; it means nothing."""

    labels: np.ndarray
    model: BlockModel
    doubts: Doubts
    entropy: float = 0.0  # of the probabilities, if the model's counts are averaged over them

    @property
    def k(self) -> int:
        return self.model.k

    @property
    def crisp(self) -> bool:
        return self._doubt < _CRISP

    @property
    def faint(self) -> bool:
        return self._doubt > _FAINT

    @cached_property
    def _doubt(self) -> float:
        return self.doubts.total / self.model.sizes.sum()


def describe(
    ties: Ties,
    labels: np.ndarray,
    k: int,
    counts: np.ndarray | None = None,
    doubts: Doubts | None = None,
) -> Fit:
    """The fit of `labels` as they are, less any empty groups."""
    counts = sweeps.tally(ties, labels, k) if counts is None else counts
    doubts = doubts or Doubts.none(k)
    sizes = np.bincount(ties.of_active(labels), minlength=k)
    if not (kept := sizes > 0).all():
        labels = np.maximum(np.cumsum(kept) - 1, 0)[labels]
        counts, sizes = counts[:, kept][:, :, kept], sizes[kept]
        shares = doubts.probabilities[:, kept]
        doubts = Doubts(doubts.nodes, shares / shares.sum(axis=1, keepdims=True))
    labels = compact(labels, sizes.size)
    activity, trust = choose_activity(ties, labels, sizes.size)
    return Fit(
        labels,
        BlockModel(counts, sizes.astype(float), activity, ties.mirror, ties.kinds, trust),
        doubts,
    )


def refine_hard(ties: Ties, fit: Fit, max_sweeps: int) -> Fit:
    """Sweeps of labels, each a fraction of the cost of a panel's pass."""
    wanted, before = ties.is_active, 1.0
    for _ in range(max_sweeps):
        model = fit.model
        labels, doubts = sweeps.most_likely(
            ties.job, ties.gains, fit.labels, *model.tables(), wanted
        )
        moved = np.count_nonzero(labels != fit.labels) / ties.active.size
        counts = sweeps.retally(ties, model.counts, fit.labels, labels)
        changed, fit = labels != fit.labels, describe(ties, labels, fit.k, counts, doubts)
        same_model = fit.model.activity is model.activity and fit.k == model.k
        stalled = (
            moved > 0.7 * before and fit.model.evidence - model.evidence < 0.02 * ties.active.size
        )
        if same_model and (moved <= _SETTLED or stalled):
            break
        wanted, before = ties.is_active, moved
        # A group that is still growing can yet win nodes that were sure of another.
        if (
            same_model
            and moved < _NEARLY_SETTLED
            and (fit.model.sizes < _GROWING * model.sizes).all()
        ):
            wanted = changed
            wanted[doubts.nodes] = True
    return fit


def dissolve(ties: Ties, fit: Fit, group: int) -> Fit:
    """`fit`, whose counts are whole, with each member of `group` in its next best group."""
    tables, offsets = fit.model.tables()
    offsets[group] = -np.inf
    labels, _ = sweeps.most_likely(
        ties.job, ties.gains, fit.labels, tables, offsets, fit.labels == group
    )
    return describe(ties, labels, fit.k, sweeps.retally(ties, fit.model.counts, fit.labels, labels))


def refine_softly(ties: Ties, fit: Fit, max_sweeps: int) -> Fit:
    """Mean-field sweeps: neighbours vote with their probabilities, so the unsure mislead less."""
    rows, model, k = ties.panels.rows, fit.model, fit.k
    beliefs = rows.send(ties.of_active(fit.doubts.spread(fit.labels)))
    labels = judged = fit.labels  # the activity is chosen anew once enough nodes have moved
    entropy = 0.0
    for sweep in range(max_sweeps):
        tables, offsets = model.tables()
        scores = mix_layers(ties, beliefs, tables)
        step = _STEP if sweep else 1.0
        before, beliefs = (
            beliefs,
            rows.make("soft-labels", k, _update, beliefs, scores, offsets, step),
        )
        best, *sums = zip(*rows.collect("soft-labels", _summarise, before, beliefs), strict=True)
        sizes, entropy, change = (np.sum(parts, axis=0) for parts in sums)
        labels = ties.of_all_nodes(np.concatenate(best))
        activity, trust = model.activity, model.trust
        if np.count_nonzero(labels != judged) > _NEARLY_SETTLED * rows.count:
            judged, (activity, trust) = labels, choose_activity(ties, labels, k)
        settled = change < 5 * _SETTLED * rows.count and activity is model.activity
        counts = layer_cores(ties, beliefs)
        model = replace(
            model, counts=counts, sizes=np.maximum(sizes, 1e-3), activity=activity, trust=trust
        )
        if settled:
            break
    return _with_doubts(ties, labels, model, beliefs, entropy)


def _with_doubts(
    ties: Ties, labels: np.ndarray, model: BlockModel, beliefs: Tall, entropy: float
) -> Fit:
    parts = beliefs.rows.collect("soft-labels", _unsure, beliefs.rows, beliefs)
    rows, probabilities = map(np.concatenate, zip(*parts, strict=True))
    doubts = Doubts(ties.active[rows].astype(np.int64), probabilities)
    if np.bincount(ties.of_active(labels), minlength=model.k).all():
        return Fit(labels, model, doubts, float(entropy))
    return describe(ties, labels, model.k, doubts=doubts)


def _update(
    beliefs: np.ndarray, scores: np.ndarray, offsets: np.ndarray, step: float
) -> np.ndarray:
    scores = scores + offsets.astype(np.float32)
    likely = np.exp(np.maximum(scores - scores.max(axis=1, keepdims=True), -30))
    return likely * (step / likely.sum(axis=1, keepdims=True)) + (1 - step) * beliefs


def _summarise(
    before: np.ndarray, beliefs: np.ndarray
) -> tuple[np.ndarray, np.ndarray, float, float]:
    best = compact(beliefs.argmax(axis=1), beliefs.shape[1])
    entropy, change = entr(beliefs).sum(dtype=float), abs(beliefs - before).sum(dtype=float) / 2
    return best, beliefs.sum(axis=0, dtype=float), entropy, change


def _unsure(span: slice, beliefs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    rows = np.flatnonzero(beliefs.max(axis=1) < 1 - sweeps.SURE)
    return span.start + rows, beliefs[rows]
