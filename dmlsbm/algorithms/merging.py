"""Joining groups, from the table of counts alone: no pass over the network is needed."""

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np
from scipy.special import entr

from dmlsbm.algorithms.activity import Activity
from dmlsbm.algorithms.blockmodel import BlockModel
from dmlsbm.algorithms.labels import compact
from dmlsbm.algorithms.refine import Fit
from dmlsbm.algorithms.sweeps import Doubts

Gains = Callable[[BlockModel, int], np.ndarray]


def merge_path(
    model: BlockModel, gains_of: Gains = BlockModel.merge_gains
) -> Iterator[tuple[BlockModel, np.ndarray]]:
    """The model, then each greedy merge down to one group, with where each first group went."""
    homes = np.arange(model.k)
    yield model, homes
    gains = np.array([gains_of(model, group) for group in range(model.k)])
    while model.k > 1:
        keep, drop = sorted(map(int, np.unravel_index(gains.argmax(), gains.shape)))
        model = model.merged(keep, drop)
        homes = np.where(homes == drop, keep, homes - (homes > drop))
        yield model, homes
        # A merge hardly changes what other pairs would gain, so only its own row is redone.
        gains = np.delete(np.delete(gains, drop, axis=0), drop, axis=1)
        gains[keep] = gains[:, keep] = gains_of(model, keep)


def merge_fit(fit: Fit, model: BlockModel, homes: np.ndarray) -> Fit:
    """`fit` at one step of its merge path."""
    if model.k == fit.k:
        return replace(fit, model=model)
    probabilities = fit.doubts.probabilities @ np.eye(model.k, dtype=np.float32)[homes]
    entropy = float(entr(probabilities).sum(dtype=float)) if fit.entropy else 0.0
    doubts = Doubts(fit.doubts.nodes, probabilities)
    return Fit(compact(homes, model.k)[fit.labels], model, doubts, entropy)


def merge_down(fit: Fit, k: int, gains_of: Gains = BlockModel.merge_gains) -> Fit:
    steps = merge_path(fit.model, gains_of)
    return merge_fit(fit, *next(step for step in steps if step[0].k <= k))


def _expected_from_degrees(model: BlockModel) -> np.ndarray:
    return model.corrected(Activity.NODE_AND_LAYER).expected


def _inside_and_between(model: BlockModel) -> tuple[np.ndarray, np.ndarray]:
    """Each channel's weight inside groups and between them: seen, and expected from degrees."""
    tables = model.counts, _expected_from_degrees(model)
    seen, due = (np.trace(table, axis1=1, axis2=2) for table in tables)
    return np.stack([seen, model.totals - seen]), np.stack([due, model.totals - due])


def partition_likelihood(model: BlockModel) -> float:
    """The log-likelihood ratio of a planted partition: one rate inside groups and one between."""
    seen, due = np.maximum(_inside_and_between(model), 1e-30)
    return float((seen * np.log(seen / due)).sum() / 2)


def partition_gains(guide: BlockModel) -> Gains:
    """Merge gains under a planted partition with the two rates of `guide`.

    This is multilayer modularity, with each layer's weight and resolution estimated.
    """
    seen, due = _inside_and_between(guide)
    inside, between = (seen + 1) / (due + 1)

    def gains_of(model: BlockModel, group: int) -> np.ndarray:
        gains = np.log(inside / between) @ model.counts[:, group]
        gains -= (inside - between) @ _expected_from_degrees(model)[:, group]
        gains[group] = -np.inf
        return gains

    return gains_of


def assortativity(model: BlockModel) -> float:
    """The share of the groups' structure that is like tying to like, from 0 to 1.

    It is the positive eigenvalues' share in the squared spectrum of each layer's modularity.
    """
    ends = model.counts.sum(axis=2) + model.counts.sum(axis=1)
    scale = 1 / np.sqrt(np.maximum(ends, 1e-30))
    table = model.counts - _expected_from_degrees(model)
    values = np.linalg.eigvalsh((table + table.mT) * scale[:, :, None] * scale[:, None, :])
    energy = values**2 * model.totals[:, None]
    return float(energy[values > 0].sum() / max(energy.sum(), 1e-30))
