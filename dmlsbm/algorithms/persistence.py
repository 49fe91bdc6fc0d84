"""Ties that persist from layer to layer are no fresh evidence, unless groups account for them."""

from dataclasses import replace

import numpy as np
import scipy.sparse as sp

from dmlsbm.algorithms import sweeps
from dmlsbm.algorithms.ties import Ties

_LEFT_BY_GROUPS = 0.15  # of the excess; real networks' own pairs leave far more


def discounted(ties: Ties) -> Ties:
    """`ties` scaled so that their sum over the layers, too, varies like a Poisson count."""
    if not ties.persist:
        return ties
    scaled = "gains", "totals", "strengths", "profiles"
    return replace(ties, **{name: getattr(ties, name) / ties.persistence for name in scaled})


def is_explained(ties: Ties, labels: np.ndarray, k: int) -> bool:
    """Whether nodes meet their partners again about as often as these groups would make them."""
    by_group, by_chance = _repeats_due(ties, labels, k), _repeats_due(ties, 0 * labels, 1)
    explained = (by_group - by_chance).max() / ties.strengths[ties.followed].sum()
    return bool(explained > (1 - _LEFT_BY_GROUPS) * (ties.persistence - 1))


def _repeats_due(ties: Ties, labels: np.ndarray, k: int) -> np.ndarray:
    """The first sum of `repeated_ties`, if partners within a group go by their strength."""
    nodes, cells, weights = sweeps.profiles(ties, labels, k, ties.followed)
    strengths = ties.strengths.astype(float)
    chances = np.bincount(labels, strengths**2, k) / (
        np.bincount(labels, strengths, k) ** 2 + 1e-30
    )
    places = np.searchsorted(ties.followed, nodes), cells % k
    due = []
    for signs in ties.reweighting.signs(ties.gains.size):
        sums = sp.csr_array((weights * signs[cells // k], places), (ties.followed.size, k))
        due.append((sums**2 @ chances).sum() - weights**2 @ chances[places[1]])
    return np.array(due)
