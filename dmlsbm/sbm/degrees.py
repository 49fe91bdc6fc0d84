"""Degree correction, and what each kind explains of the degrees by itself."""

from dataclasses import dataclass
from enum import IntEnum

import numpy as np
from scipy.special import gammaln

from dmlsbm.engine.view import View, histogram
from dmlsbm.sbm import settings

_EM_STEPS = 30


class Correction(IntEnum):
    NONE = 0
    NODE = 1  # a degree parameter for each node
    NODE_AND_LAYER = 2  # one for each node and channel


@dataclass(frozen=True, eq=False)
class DegreeModel:
    """The part of the objective that does not depend on the labels."""

    # The log-probability of the degrees under each correction, less that under the likeliest.
    evidence: dict[Correction, float]
    concentration: float = np.inf  # of how nodes divide their edges among the channels

    @classmethod
    def of(cls, view: View) -> DegreeModel:
        degrees = view.of_active(view.degrees)
        totals = histogram(degrees)
        by_node = _degree_evidence(*totals)
        by_layer, concentration = _layer_evidence(view, *totals)
        evidence = {Correction.NONE: 0.0, Correction.NODE: by_node}
        if by_layer > 0:
            evidence[Correction.NODE_AND_LAYER] = by_node + by_layer
        else:
            concentration = np.inf
        best = max(evidence.values())
        return cls({kind: value - best for kind, value in evidence.items()}, concentration)


def timing_factors(degrees: np.ndarray, concentration: float) -> np.ndarray:
    """For each node, 1 over the overdispersion of how it divides its edges among the channels."""
    return np.minimum((1 + concentration) / (degrees + concentration), 1)


def _degree_evidence(values: np.ndarray, counts: np.ndarray) -> float:
    """How much better a mixture of Poisson laws explains the degrees than a single one does.

    Corrected models take degrees as given. With this added they can be compared with the plain
    model, so that slices of a smooth spread of degrees do not pass for groups.
    """
    mean = counts @ values / counts.sum()
    bins = np.unique(np.floor(2 * np.sqrt(values)), return_inverse=True)[1]  # a deviation wide
    heights = np.bincount(bins, counts)
    means = (np.bincount(bins, counts * values) / heights)[:, None]
    logs = values * np.log(means / mean) - means + mean
    ratios = np.exp(logs - (tops := logs.max(axis=0)))
    for _ in range(_EM_STEPS):
        heights = heights * (ratios @ (counts / (heights @ ratios)))
    gain = counts @ (np.log(heights @ ratios / counts.sum()) + tops)
    return float(gain - np.log1p(2 * np.pi * heights).sum() / 2)


def _layer_evidence(view: View, totals: np.ndarray, nodes: np.ndarray) -> tuple[float, float]:
    """The same for how nodes divide their edges among the channels: a Dirichlet-multinomial law
    against a multinomial one. Also the concentration that fits best."""
    channels, degrees, counts = view.degree_statistics.histograms.T
    # The blocks' histograms mostly have the same bins.
    keys = channels.astype(np.int64) << 32 | degrees.astype(np.float32).view(np.uint32) >> 16
    _, firsts, where = np.unique(keys, return_index=True, return_inverse=True)
    sums, counts = np.bincount(where, degrees * counts), np.bincount(where, counts)
    degrees, shares = sums / counts, (view.totals / view.totals.sum())[channels[firsts].astype(int)]

    def gain(concentration: float) -> float:
        parts = counts @ _log_rising(degrees, concentration * shares)
        return float(parts - nodes @ _log_rising(totals, concentration))

    # Beyond 16 times the mean degree, the two laws differ by a few percent in variance.
    most = max(16 * (nodes @ totals) / nodes.sum(), 2)
    grid = settings.LEAST_CONCENTRATION * 2 ** np.arange(0, np.log2(most), 0.5)
    best, concentration = max((gain(each), each) for each in grid.tolist())
    return best - np.log(grid.size), concentration


def _log_rising(counts: np.ndarray, shapes: np.ndarray | float) -> np.ndarray:
    return gammaln(counts + shapes) - gammaln(shapes) - counts * np.log(shapes)
