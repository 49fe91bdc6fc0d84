"""Degree correction: whether nodes of one group differ in how many ties they have."""

from enum import IntEnum

import numpy as np
from scipy.special import gammaln, xlogy

from dmlsbm.algorithms.ties import Ties

# Variance over mean. Poisson counts give 1, and real networks seldom less than 2.
OVERDISPERSED = 1.5
_BINS_A_DEVIATION = 4
_MILD = 0.4  # the activities' deviation over their mean


class Activity(IntEnum):
    """What a node's degree is put down to, beyond its group."""

    NONE = 0
    NODE = 1  # one activity for each node (and direction and sign)
    NODE_AND_LAYER = 2


def choose_activity(ties: Ties, labels: np.ndarray, k: int) -> tuple[Activity, float]:
    """The least correction that leaves the degrees within groups looking like Poisson counts.

    Also how far to trust the way a node spreads its ties over the layers: 1 over its dispersion.
    """
    groups, profiles = labels[ties.profiled], ties.profiles
    members = (groups[:, None] == np.arange(k)).astype(np.float32)
    sums, sizes = members.T @ profiles, members.sum(axis=0)

    cells = np.maximum(np.count_nonzero(sums, axis=1) - ties.kinds, 0) @ np.maximum(sizes - 1, 0)
    expected = conditional_shares(sums, ties.kinds)[groups] * kind_totals(profiles, ties.kinds)
    if cells and (dispersion := pearson(profiles, expected) / cells) > OVERDISPERSED:
        return Activity.NODE_AND_LAYER, float(1 / dispersion)
    degrees, means = (
        table.reshape(len(table), -1, ties.kinds).sum(axis=1) for table in (profiles, sums)
    )
    means /= np.maximum(sizes, 1)[:, None]
    freedom = np.count_nonzero(means, axis=1) @ np.maximum(sizes - 1, 0)
    uneven = pearson(degrees, means[groups]) > OVERDISPERSED * freedom > 0
    return Activity.NODE if uneven or ties.roles_apart else Activity.NONE, 1.0


def degrees_show_groups(ties: Ties) -> bool:
    """Whether nodes spread their ties over the layers in a pattern that stands out of the noise."""
    residuals = _spread_residuals(ties)
    noise_edge = np.sqrt(residuals.shape).sum() ** 2  # Marchenko-Pastur
    return bool(np.linalg.eigvalsh(residuals.T @ residuals)[-1] > 1.1 * noise_edge)


def degrees_hint_at_groups(ties: Ties) -> bool:
    """Whether they spread them more unevenly than chance would, in any pattern or in many."""
    by_node = (_spread_residuals(ties) ** 2).sum(axis=1)
    by_chance = np.count_nonzero(ties.profiles.any(axis=0)) - 1
    return bool(by_chance and by_node.mean() > by_chance + 3 * by_node.std() / by_node.size**0.5)


def _spread_residuals(ties: Ties) -> np.ndarray:
    profiles = ties.profiles
    expected = np.outer(profiles.sum(axis=1), profiles.sum(axis=0) / profiles.sum()) + 1e-20
    return (profiles - expected) / np.sqrt(expected)


def degrees_could_be_groups(ties: Ties) -> bool:
    """Whether degrees vary more than Poisson counts, yet far less than hubs would make them."""
    degrees = ties.strengths[ties.profiled]
    mean, variance = degrees.mean(), degrees.var()
    return bool(OVERDISPERSED * mean < variance < mean + (_MILD * mean) ** 2)


def kind_totals(values: np.ndarray, kinds: int) -> np.ndarray:
    """For each channel, the last axis, the sum over layers of its kind. It may broadcast."""
    if kinds == 1:
        return values.sum(axis=-1, keepdims=True)
    by_layer = values.reshape(*values.shape[:-1], -1, kinds)
    return np.tile(np.einsum("...lk->...k", by_layer), by_layer.shape[-2])


def conditional_shares(values: np.ndarray, kinds: int) -> np.ndarray:
    return values / np.maximum(kind_totals(values, kinds), 1e-30)


def pearson(observed: np.ndarray, expected: np.ndarray) -> float:
    return float(((observed - expected) ** 2 / np.maximum(expected, 1e-20)).sum())


def degree_evidence(ties: Ties) -> float | None:
    """How much better the degrees' own histogram explains them than one Poisson law does.

    Corrected models take degrees as given. Adding this to their evidence sets them beside plain
    ones, so that slicing a spread of degrees into groups does not pass for structure. The answer
    is None where the degrees vary no more than Poisson counts do.
    """
    degrees = ties.of_active(ties.strengths)
    if degrees.var() < degrees.mean() * (1 + 3 * np.sqrt(2 / degrees.size)):
        return None
    # Rounding up or down by turns keeps the degrees' own lattice out of the histogram.
    counts = np.floor(degrees + np.arange(degrees.size) * 0.6180339887 % 1).astype(np.int64)
    values, repeats = np.unique(counts, return_counts=True)
    mean = counts.mean()
    poisson = repeats @ (xlogy(values, mean) - mean - gammaln(values + 1))

    slope = 2 * _BINS_A_DEVIATION  # 2√count has deviation 1
    bins, where = np.unique(np.floor(slope * np.sqrt(values)), return_inverse=True)
    heights = np.bincount(where, repeats)
    widths = np.ceil(((bins + 1) / slope) ** 2) - np.ceil((bins / slope) ** 2)
    histogram = heights @ np.log(heights / counts.size / widths)
    return float(histogram - poisson - np.log(2 * np.pi * heights).sum() / 2)
