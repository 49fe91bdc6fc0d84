"""Joining groups, from the table of counts alone: no pass over the network is needed."""

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np
from scipy.special import entr

from dmlsbm.algorithms.activity import Activity
from dmlsbm.algorithms.blockmodel import BlockModel
from dmlsbm.algorithms.refine import Fit
from dmlsbm.labels import compact

Gains = Callable[[BlockModel, int], np.ndarray]

_ENTROPY_SAMPLE = 2048  # nodes
_HUB_RATIO = 2.0  # of mean degrees
_LITTLE = 0.15  # nats a tie, by which a hub's choice of partners differs


def merge_path(
    model: BlockModel, gains_of: Gains = BlockModel.merge_gains
) -> Iterator[tuple[BlockModel, np.ndarray]]:
    """The model, then each greedy merge down to one group, with where each first group went."""
    homes = np.arange(model.k)
    yield model, homes
    if model.k > 2:
        gains = np.array([gains_of(model, group) for group in range(model.k)])
    while model.k > 2:
        model, homes, keep, drop = _merge_best(model, homes, gains)
        yield model, homes
        # A merge hardly changes what other pairs would gain, so only its own row is redone.
        gains = np.delete(np.delete(gains, drop, axis=0), drop, axis=1)
        gains[keep] = gains[:, keep] = gains_of(model, keep)
    if model.k == 2:
        yield model.merged(0, 1), 0 * homes


def merge_fit(fit: Fit, model: BlockModel, homes: np.ndarray) -> Fit:
    """`fit` at one step of its merge path."""
    if model.k == fit.k:
        return replace(fit, model=model)
    into, entropy = np.eye(model.k, dtype=np.float32)[homes], 0.0
    if fit.entropy and (count := fit.doubts.nodes.size):
        sample = fit.doubts.probabilities[:: -(-count // _ENTROPY_SAMPLE)]
        entropy = fit.entropy * float(entr(sample @ into).sum() / entr(sample).sum())
    return Fit(compact(homes, model.k)[fit.labels], model, fit.doubts.merged(into), entropy)


def merge_down(fit: Fit, k: int, gains_of: Gains = BlockModel.merge_gains) -> Fit:
    steps = merge_path(fit.model, gains_of)
    return merge_fit(fit, *next(step for step in steps if step[0].k <= k))


def absorb_hubs(fit: Fit) -> Fit:
    """Merge groups that differ in little but degree.

    Two hubs can share only one tie a layer, fewer than their degrees predict. A degree-corrected
    model reads that as a pattern, and would make the hubs a group.
    """
    while fit.k > 1 and fit.model.activity is not Activity.NONE:
        ends = fit.model.counts.sum(axis=(0, 2)) + 1e-30
        degrees = ends / fit.model.sizes
        losses = np.full((fit.k, fit.k), np.inf)
        for hubs in np.flatnonzero(degrees > _HUB_RATIO * degrees.min()).tolist():
            loss = -fit.model.merge_gains(hubs) * (1 / ends + 1 / ends[hubs])
            losses[hubs] = np.where(degrees[hubs] > _HUB_RATIO * degrees, loss, np.inf)
        if losses.min() > _LITTLE:
            break
        fit = merge_fit(fit, *_merge_best(fit.model, np.arange(fit.k), -losses)[:2])
    return fit


def _merge_best(
    model: BlockModel, homes: np.ndarray, gains: np.ndarray
) -> tuple[BlockModel, np.ndarray, int, int]:
    keep, drop = sorted(map(int, np.unravel_index(gains.argmax(), gains.shape)))
    homes = np.where(homes == drop, keep, homes - (homes > drop))
    return model.merged(keep, drop), homes, keep, drop
