"""Degree correction, and what each kind explains of the degrees by itself."""

from dataclasses import dataclass
from enum import IntEnum

import numpy as np
from scipy.special import gammaln, xlogy

from dmlsbm.engine.view import View, histogram
from dmlsbm.sbm import settings

_BINS_A_DEVIATION = 4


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
    def of(cls, view: View) -> "DegreeModel":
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
    """How much better the degrees' own histogram explains them than one Poisson law does.

    Corrected models take degrees as given. With this added they can be compared with the plain
    model, so that slices of a smooth spread of degrees do not pass for groups.
    """
    mean = counts @ values / counts.sum()
    overdispersed = counts @ (values - mean) ** 2 > mean * counts.sum()
    # A fractional degree is shared between the two nearest whole numbers.
    low, part = np.divmod(values, 1)
    values, counts = np.append(low, low + 1), np.append(counts * (1 - part), counts * part)
    values, counts = values[counts > 0], counts[counts > 0]
    poisson = counts @ (xlogy(values, mean) - mean - gammaln(values + 1))

    slope = 2 * _BINS_A_DEVIATION  # 2√count has deviation 1
    bins, where = np.unique(np.floor(slope * np.sqrt(values)), return_inverse=True)
    heights = np.bincount(where, counts)
    widths = np.ceil(((bins + 1) / slope) ** 2) - np.ceil((bins / slope) ** 2)
    gain = heights @ np.log(heights / heights.sum() / widths) - poisson
    return float(gain * overdispersed - np.log1p(2 * np.pi * heights).sum() / 2)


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
