"""The objective's sums over the cells of a table. docs/methods.md has the formulas.

A cell has m edges where e are expected without groups. It is either *listed*, with a rate of its
own, or in its channel's *background*, whose cells vary about one rate with a dispersion φ.
"""

import math

import numpy as np

from dmlsbm.compiler import kernel, subroutine
from dmlsbm.engine.counts import Arrays
from dmlsbm.sbm.settings import RATE_PRICE

_ROUNDS = 5


@kernel
def log_rising(count: float, shape: float) -> float:
    """log Γ(count + shape) / (Γ(shape) shape^count), which tends to 0 as the shape grows."""
    if count == 0 or count == 1:
        return 0.0
    if count == 2:
        return math.log1p(1 / shape)
    # Stirling's series is exact to 10⁻⁷ from 4 on, and takes fewer logarithms than two log Γ.
    value, low = -count, shape
    if shape < 4:
        high, low = count + shape, shape + 4
        above = high * (high + 1) * (high + 2) * (high + 3)
        below = shape * (shape + 1) * (shape + 2) * (shape + 3)
        value += count * math.log(low / shape) - math.log(above / below)
    high = low + count
    return value + (high - 0.5) * math.log1p(count / low) + _remainder(high) - _remainder(low)


@subroutine
def _remainder(x: float) -> float:
    inverse = 1 / x
    return inverse * (1 / 12 - inverse**2 * (1 / 360 - inverse**2 / 1260))


@kernel
def expected_cells(
    cells: Arrays, transposes: np.ndarray, exposures: np.ndarray, loops: np.ndarray
) -> np.ndarray:
    groups, partners, channels, _ = cells
    expected = np.empty(groups.size)
    for cell in range(groups.size):
        a, b, channel, total = groups[cell], partners[cell], channels[cell], 0.0
        other = transposes[channel]
        for layer in range(exposures.shape[2]):
            total += exposures[a, channel, layer] * exposures[b, other, layer]
        if a == b:
            total = (total - loops[a, channel]) * (0.5 if channel == other else 1.0)
        expected[cell] = max(total, 1e-30)
    return expected


@subroutine
def cell_values(m: float, mean: float, dispersion: float, price: float) -> tuple[float, float]:
    """What a cell adds in the background and if listed, leaving out terms whose sum over all cells
    is fixed. `mean` is e times the background rate, and `price` is that of a place in the list."""
    background = log_rising(m, mean / dispersion) if dispersion else 0.0
    if (m - mean) ** 2 <= mean * (price + RATE_PRICE):  # Pearson's statistic bounds the gain
        return background, -np.inf
    own = (m * math.log(m / mean) if m else 0.0) - m + mean - price - RATE_PRICE
    if own <= 0:
        return background, -np.inf
    if dispersion:
        own += m * math.log1p(dispersion) - mean * (1 - math.log1p(dispersion) / dispersion)
    return background, own - math.log1p(m) / 2


@subroutine
def _log_choose(total: float, chosen: float) -> float:
    """The cost of naming how many of `total` cells are listed, and which."""
    ways = math.lgamma(total + 1) - math.lgamma(chosen + 1) - math.lgamma(total - chosen + 1)
    return ways + math.log1p(min(chosen, total - chosen))


@kernel
def fit_rates(
    cells: Arrays,
    expected: np.ndarray,
    log_ratios: np.ndarray,
    transposes: np.ndarray,
    k: int,
    dispersion: float,
) -> tuple[float, np.ndarray, np.ndarray, np.ndarray]:
    """Choose the listed cells and the background rates by turns. `log_ratios` are log(m / e).

    Returns the log Bayes factor of the edges against one group, which cells are listed, each
    channel's background rate, and the price of a place in the list between groups and inside them.
    """
    groups, partners, channels, weights = cells
    totals, taken = np.zeros(transposes.size), np.zeros((2, transposes.size))
    for cell in range(weights.size):
        slot = min(channels[cell], transposes[channels[cell]])
        totals[slot] += weights[cell]
        if groups[cell] == partners[cell] and k > 1:  # the first guess is a planted partition
            taken[0, slot] += weights[cell]
            taken[1, slot] += expected[cell]
    n_cells = np.zeros(2)
    for channel in range(transposes.size):
        n_cells[0] += (totals[min(channel, transposes[channel])] > 0) * (k * (k - 1.0) / 2)
        n_cells[1] += (totals[channel] > 0) * k

    listed, n_listed = np.zeros(weights.size, np.bool_), np.zeros(2)
    rates, prices = np.ones(transposes.size), np.array([math.log(k), 0.0])
    log_rates = np.empty(transposes.size)
    for turn in range(_ROUNDS + 1):
        for channel in range(transposes.size):
            slot = min(channel, transposes[channel])
            left = max(totals[slot] - taken[0, slot], 0.0), max(totals[slot] - taken[1, slot], 0.0)
            rates[channel] = (left[0] + 0.5) / (left[1] + 0.5)
            log_rates[channel] = math.log(rates[channel])
        if turn == _ROUNDS:
            break
        changes, taken[:], n_listed[:] = 0, 0, 0
        for cell in range(weights.size):
            m, inside = weights[cell], np.int64(groups[cell] == partners[cell])
            mean = rates[channels[cell]] * expected[cell]
            deviance = m * (log_ratios[cell] - log_rates[channels[cell]] - 1) + mean
            if not (deviance > prices[inside] + RATE_PRICE or listed[cell]):
                continue
            # The first rate is a mean that heavy cells pull up, and all others would fall short.
            eligible = turn > 0 or inside or m > mean
            chosen = eligible and cell_values(m, mean, 0.0, prices[inside])[1] > 0
            if chosen and dispersion:
                background, own = cell_values(m, mean, dispersion, prices[inside])
                chosen = own > background
            changes += chosen != listed[cell]
            listed[cell] = chosen
            if chosen:
                slot = min(channels[cell], transposes[channels[cell]])
                taken[0, slot] += m
                taken[1, slot] += expected[cell]
                n_listed[inside] += 1
        for kind in range(2):
            odds = (n_cells[kind] - n_listed[kind] + 1) / (n_listed[kind] + 1)
            prices[kind] = max(math.log(odds), 0.0)
        if turn and not changes:
            break

    value = -_log_choose(n_cells[0], n_listed[0]) - _log_choose(n_cells[1], n_listed[1])
    for cell in range(weights.size):
        m = weights[cell]
        if listed[cell]:
            value += m * log_ratios[cell] - RATE_PRICE - math.log1p(m) / 2
        elif dispersion:
            value += log_rising(m, rates[channels[cell]] * expected[cell] / dispersion)
    for slot in range(transposes.size):
        m, e = totals[slot] - taken[0, slot], totals[slot] - taken[1, slot]
        if min(m, e) > 1e-9 * totals[slot]:
            value += m * math.log(m / e)
            value -= log_rising(m, rates[slot] * e / dispersion) if dispersion else 0.0
    return value, listed, rates, prices


@kernel
def profile_evidence(profiles: np.ndarray, shares: np.ndarray, concentration: float) -> np.ndarray:
    """Of each row of counts under a Dirichlet-multinomial law, against a multinomial one.

    `shares` has a row for each, or one for all.
    """
    values = np.empty(len(profiles))
    for row, profile in enumerate(profiles):
        values[row] = -log_rising(profile.sum(), concentration)
        for column, share in enumerate(shares[row % len(shares)]):
            values[row] += log_rising(profile[column], concentration * share + 1e-30)
    return values


def fit_profiles(profiles: np.ndarray, shares: np.ndarray) -> tuple[float, float]:
    """The summed `profile_evidence` of the rows, and the power of 4 that is its concentration."""
    best, concentration = 0.0, np.inf
    for power in range(math.ceil(math.log(profiles.sum(axis=1).max(initial=0) + 1, 4)) + 1, -2, -1):
        value = profile_evidence(profiles, shares, 4.0**power).sum()
        if value > best:
            best, concentration = value, 4.0**power
        elif value < min(best, 0) - 10 or best > 0:
            break
    return best, concentration


@kernel
def merge_gains(
    pairs: np.ndarray,
    ptr: np.ndarray,
    cells: Arrays,
    inside: np.ndarray,
    transposes: np.ndarray,
    exposures: np.ndarray,
    loops: np.ndarray,
    rates: np.ndarray,
    prices: np.ndarray,
    dispersion: float,
) -> np.ndarray:
    """What merging each pair of groups adds to the sum of `cell_values`."""

    def mean(a: int, b: int, channel: int) -> float:
        total = 1e-30
        for layer in range(exposures.shape[2]):
            total += exposures[a, channel, layer] * exposures[b, transposes[channel], layer]
        return total * rates[channel]

    def value(m: float, expected: float, kind: int) -> float:
        if m == 0 and kind == 0:  # empty cells between groups are never listed
            return 0.0
        return max(cell_values(m, max(expected, 1e-30), dispersion, prices[kind]))

    _, partners, channels, weights = cells
    width = transposes.size
    gains, across = np.zeros(len(pairs)), np.zeros(width)
    for pair in range(len(pairs)):
        a, b, gain = pairs[pair, 0], pairs[pair, 1], 0.0
        i, j = ptr[a], ptr[b]
        while i < ptr[a + 1] or j < ptr[b + 1]:
            left = np.int64(partners[i]) * width + channels[i] if i < ptr[a + 1] else 2**62
            right = np.int64(partners[j]) * width + channels[j] if j < ptr[b + 1] else 2**62
            at = i if left <= right else j
            partner, channel = partners[at] + 0, channels[at] + 0
            m_a, m_b = weights[i] if left <= right else 0.0, weights[j] if right <= left else 0.0
            i, j = i + (left <= right), j + (right <= left)
            if partner == b:
                across[channel] = m_a
            elif partner != a:
                e_a, e_b = mean(a, partner, channel), mean(b, partner, channel)
                gain += value(m_a + m_b, e_a + e_b, 0) - value(m_a, e_a, 0) - value(m_b, e_b, 0)
        for channel in range(width):
            other = transposes[channel] + 0
            if channel <= other:
                half, rate = 0.5 if channel == other else 1.0, rates[channel]
                e_a = half * (mean(a, a, channel) - rate * loops[a, channel])
                e_b = half * (mean(b, b, channel) - rate * loops[b, channel])
                m, e = inside[a, channel] + inside[b, channel], e_a + e_b
                gain -= value(inside[a, channel], e_a, 1) + value(inside[b, channel], e_b, 1)
                for way in range(channel, other + 1, max(other - channel, 1)):
                    m, e = m + across[way], e + mean(a, b, way)
                    gain -= value(across[way], mean(a, b, way), 0)
                    across[way] = 0
                gain += value(m, e, 1)
        gains[pair] = gain
    return gains
