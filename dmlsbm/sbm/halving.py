"""Dividing each group in two, by its members' weights on some features.

The leading eigenvector of the features' bias-adjusted square starts a two-part mixture. One group
is done at a time, so that its arrays stay in the cache.
"""

import math
from typing import NamedTuple

import numpy as np

from dmlsbm.compiler import kernel, subroutine
from dmlsbm.engine.samples import Adjacency

_LANCZOS_STEPS, _MIXTURE_STEPS = 10, 6
_TINY = 1e-30


class Members(NamedTuple):
    """Group a has nodes[ptr[a]:ptr[a + 1]]."""

    ptr: np.ndarray
    nodes: np.ndarray
    noise: np.ndarray  # to start the eigenvectors from, in the same order


class Features(NamedTuple):
    """A sparse matrix of one group's members x features, as a list of entries."""

    members: np.ndarray
    features: np.ndarray
    weights: np.ndarray
    totals: np.ndarray  # of each feature
    # A member is expected to divide its weight in a stratum as the whole group does.
    strata: np.ndarray  # of each feature
    volumes: np.ndarray  # of each stratum


@kernel
def halve_by_profile(
    edges: Adjacency,
    members: Members,
    partners: np.ndarray,
    slots: np.ndarray,
    strata_of_slots: np.ndarray,
    factors: np.ndarray,
    corrected: bool,
    gains: np.ndarray,
    leaving: np.ndarray,
    first_group: int,
    end_group: int,
) -> None:
    """A feature is a neighbour's label among `partners`, with the slot of the edge's channel.

    Each node's weights are multiplied by its factor. Unless `corrected`, all members are expected
    to have the same.
    """
    width, room = strata_of_slots.size, _most_entries(edges, members, first_group, end_group)
    numbers = np.zeros((gains.size + 1) * width, np.uint32)  # from 1, for each key in use
    keys, last, totals = np.empty(room, np.uint64), np.empty(room, np.uint32), np.empty(room, "f4")
    rows, columns, strata = np.empty(room, "u4"), np.empty(room, "u4"), np.empty(room, "u4")
    weights = np.empty(room, np.float32)
    for group in range(first_group, end_group):
        start, end = members.ptr[group], members.ptr[group + 1]
        volumes, degrees = np.zeros(strata_of_slots[-1] + 1), np.zeros(end - start, np.float32)
        count = used = 0
        for member in range(end - start):
            node, own_first = members.nodes[start + member], count
            for entry in range(np.uint64(edges.ptr[node]), np.uint64(edges.ptr[node + 1])):
                slot, weight = slots[edges.channels[entry]], edges.weights[entry] * factors[node]
                key = np.uint64(partners[edges.neighbours[entry]] * width + slot)
                if not numbers[key]:
                    keys[used], strata[used], totals[used] = key, strata_of_slots[slot], 0
                    last[used] = 0
                    numbers[key] = used = used + 1
                feature = np.uint32(numbers[key] - 1)
                rows[count], columns[count], weights[count] = member, feature, 0
                is_new = last[feature] <= own_first
                count += is_new
                last[feature] = count if is_new else last[feature]
                weights[np.uint32(last[feature] - 1)] += weight
                totals[feature] += weight
                degrees[member] += weight
        by_feature, volume = np.empty(used, np.float32), 0.0
        for at in range(used):
            numbers[keys[at]] = 0
            volumes[strata[at]] += totals[at]
            by_feature[at] = 1 / (totals[at] + 1)
            volume += totals[at]
        for member in range(degrees.size):
            degrees[member] = 1 + (degrees[member] if corrected else volume / degrees.size)
        table = Features(
            rows[:count], columns[:count], weights[:count], totals[:used], strata[:used], volumes
        )
        first = _leading_vector(table, degrees, by_feature, corrected, members.noise[start:end])
        gains[group] = _fit_profiles(table, corrected, 1 / (1 + gains.size), first)
        gains[group] += _divide(first, leaving[start:end])


@kernel
def halve_by_inner_edges(
    edges: Adjacency,
    members: Members,
    places: np.ndarray,
    bins: np.ndarray,
    gains: np.ndarray,
    leaving: np.ndarray,
    first_group: int,
    end_group: int,
) -> None:
    """A feature is a member's row in one channel. `edges` are those inside groups, and `places`
    gives each node's place in its group."""
    room = _most_entries(edges, members, first_group, end_group)
    rows, columns, strata = np.empty(room, "u4"), np.empty(room, "u4"), np.empty(room, "u4")
    weights, totals, owners = np.empty(room, "f4"), np.empty(room, "f4"), np.empty(room, "u4")
    for group in range(first_group, end_group):
        start, end = members.ptr[group], members.ptr[group + 1]
        volumes, degrees = np.zeros(bins[-1] + 1), np.zeros(end - start, np.float32)
        count = used = np.uint32(0)
        for member in range(end - start):
            node, previous, total = members.nodes[start + member], -1, np.float32(0)
            for entry in range(np.uint64(edges.ptr[node]), np.uint64(edges.ptr[node + 1])):
                channel, weight = edges.channels[entry], edges.weights[entry]
                is_new = channel != previous
                used, previous = np.uint32(used + is_new), channel
                feature, total = np.uint32(used - 1), total * np.float32(not is_new) + weight
                totals[feature], strata[feature], owners[feature] = total, bins[channel], member
                rows[count], columns[count] = places[edges.neighbours[entry]], feature
                weights[count], count = weight, np.uint32(count + 1)
        by_feature, volume = np.empty(used, np.float32), _TINY
        for at in range(used):
            volumes[strata[at]] += totals[at]
            degrees[owners[at]] += totals[at]
            volume += totals[at]
        for at in range(used):
            by_feature[at] = 1 / (totals[at] + volumes[strata[at]] / (degrees.size + 1))
        for member in range(degrees.size):
            degrees[member] += volume / degrees.size
        table = Features(
            rows[:count], columns[:count], weights[:count], totals[:used], strata[:used], volumes
        )
        first = _leading_vector(
            table, degrees, by_feature, np.bool_(True), members.noise[start:end]
        )
        gains[group] = _fit_contrasts(table, owners, first) + _divide(first, leaving[start:end])


@subroutine
def _most_entries(edges: Adjacency, members: Members, first_group: int, end_group: int) -> int:
    most = 0
    for group in range(first_group, end_group):
        count = 0
        for node in members.nodes[members.ptr[group] : members.ptr[group + 1]]:
            count += edges.ptr[node + 1] - edges.ptr[node]
        most = max(most, count)
    return most + 1


@subroutine
def _multiply(
    sources: np.ndarray, targets: np.ndarray, weights: np.ndarray, x: np.ndarray, y: np.ndarray
) -> None:
    """y = the matrix with these entries, times x."""
    for at in range(y.size):
        y[at] = 0
    for entry in range(weights.size):
        y[targets[entry]] += weights[entry] * x[sources[entry]]


@subroutine
def _stratum_means(table: Features, values: np.ndarray) -> np.ndarray:
    """The sum of `values` over each stratum's features, over its volume."""
    means = np.zeros(table.volumes.size, np.float32)
    if means.size == 1:
        means[0] = _total(values)
    for feature in range(values.size if means.size > 1 else 0):
        means[table.strata[feature]] += values[feature]
    for stratum in range(means.size):
        means[stratum] /= table.volumes[stratum] + _TINY
    return means


@subroutine
def _total(values: np.ndarray) -> float:
    total = 0.0
    for at in range(values.size):
        total += values[at]
    return total


@subroutine
def _leading_vector(
    table: Features, degrees: np.ndarray, by_feature: np.ndarray, corrected: bool, noise: np.ndarray
) -> np.ndarray:
    """Whether each member is on the positive side of the leading eigenvector of R W Rᵀ without its
    diagonal, by Lanczos' method. R is the table less what is expected, over √degrees."""
    size, totals, strata = degrees.size, table.totals, table.strata
    basis = np.zeros((_LANCZOS_STEPS + 1, size), np.float32)
    by_member, diagonal = np.empty(size, np.float32), np.zeros(size, np.float32)
    image, sums, spare = np.empty(size, "f4"), np.empty(totals.size, "f4"), np.empty_like(totals)
    for entry in range(table.weights.size):
        weight = table.weights[entry]
        diagonal[table.members[entry]] += weight * weight * by_feature[table.features[entry]]
    length = 0.0
    for member in range(size):
        by_member[member], image[member] = 1 / math.sqrt(degrees[member]), noise[member]
        diagonal[member] /= degrees[member]
        length += image[member] ** 2

    main, beside = np.zeros(_LANCZOS_STEPS), np.zeros(_LANCZOS_STEPS + 1)
    for step in range(_LANCZOS_STEPS):
        before, x, scale = basis[step], basis[step + 1], np.float32(1 / math.sqrt(length + 1e-24))
        for member in range(size):
            x[member] = image[member] * scale
            image[member] = x[member] * by_member[member]
        if not corrected:
            _centre(image)
        _multiply(table.members, table.features, table.weights, image, sums)
        means = _stratum_means(table, sums)
        for feature in range(sums.size):
            sums[feature] -= means[strata[feature]] * totals[feature]
            sums[feature] *= by_feature[feature]
            spare[feature] = sums[feature] * totals[feature]
            if not corrected:
                sums[feature] += means[strata[feature]] * totals[feature] * by_feature[feature]
        means = _stratum_means(table, spare)
        for feature in range(sums.size if corrected else 0):
            sums[feature] -= means[strata[feature]]
        _multiply(table.features, table.members, table.weights, sums, image)
        if not corrected:
            _centre(image)
        along, back, length = 0.0, np.float32(beside[step]), 0.0
        for member in range(size):
            own = image[member] * by_member[member] - diagonal[member] * x[member]
            image[member] = own - back * before[member]
            along += image[member] * x[member]
        for member in range(size):
            image[member] -= np.float32(along) * x[member]
            length += image[member] ** 2
        main[step], beside[step + 1] = along, math.sqrt(length)

    coefficients = _top_of_tridiagonal(main, beside)
    for member in range(size):
        value = 0.0
        for step in range(_LANCZOS_STEPS):
            value += coefficients[step] * basis[step + 1, member]
        image[member] = value > 0
    return image


@subroutine
def _centre(values: np.ndarray) -> None:
    mean = np.float32(_total(values) / values.size)
    for at in range(values.size):
        values[at] -= mean


@subroutine
def _top_of_tridiagonal(main: np.ndarray, beside: np.ndarray) -> np.ndarray:
    """The leading eigenvector, where beside[i] joins i - 1 and i. The pivots of λ less the matrix
    are all positive if λ is above every eigenvalue, so bisection finds that, and they give it."""
    size, high = main.size, _TINY
    for at in range(size):
        high = max(high, 2 * (abs(main[at]) + beside[at] + beside[at + 1]))
    low, pivots = -high, np.empty(size + 1)
    for turn in range(41):
        value, positive, pivots[size] = (low + high) / 2 if turn < 40 else high, True, np.inf
        for at in range(size - 1, -1, -1):
            pivots[at] = value - main[at] - beside[at + 1] ** 2 / pivots[at + 1]
            positive &= pivots[at] > 0
        low, high = (low, value) if positive else (value, high)
    pivots[0] = 1
    for at in range(1, size):
        pivots[at] = pivots[at - 1] * beside[at] / pivots[at]
    return pivots


@subroutine
def _fit_profiles(table: Features, corrected: bool, chance: float, first: np.ndarray) -> float:
    """Refine each member's chance of being in the `first` half, where each half has a rate for each
    feature. Returns the log Bayes factor of those rates, which differ with this `chance`."""
    totals, strata, size = table.totals, table.strata, first.size
    observed, odds, excess = np.empty_like(totals), np.empty_like(first), np.empty_like(totals)
    gain = 0.0
    for step in range(_MIXTURE_STEPS + 1):
        _multiply(table.members, table.features, table.weights, first, observed)
        count, shares = _total(first), _stratum_means(table, observed)
        for feature in range(totals.size):
            total, share = totals[feature], shares[strata[feature]] if corrected else count / size
            m, e = observed[feature], max(share * total, _TINY)
            other_m, other_e = max(total - m, 0.0), max(total - e, _TINY)
            if step < _MIXTURE_STEPS:
                ratio, other = (m + 1) / (e + 1), (other_m + 1) / (other_e + 1)
                observed[feature] = math.log(np.float32(ratio / other))
                excess[feature] = (ratio - other) * total
                continue
            factor = m * math.log(m / e + _TINY) + other_m * math.log(other_m / other_e + _TINY)
            factor -= math.log(1 + total) / 2
            gain += math.log(1 - chance + chance * math.exp(min(factor, 30))) + max(factor - 30, 0)
        if step == _MIXTURE_STEPS:
            break
        prior, means = math.log((count + 1) / (size - count + 1)), _stratum_means(table, excess)
        for feature in range(totals.size if corrected else 0):
            observed[feature] -= means[strata[feature]]
        prior -= 0.0 if corrected else _total(excess) / size
        _multiply(table.features, table.members, table.weights, observed, odds)
        for member in range(size):
            first[member] = 1 / (1 + math.exp(np.float32(-odds[member] - prior)))
    return gain


@subroutine
def _fit_contrasts(table: Features, owners: np.ndarray, first: np.ndarray) -> float:
    """The same where in each stratum, edges favour or shun their own half."""
    totals, strata, volumes = table.totals, table.strata, table.volumes
    sums, products, spins = np.empty_like(totals), np.empty_like(totals), np.empty_like(first)
    for member in range(first.size):
        spins[member] = 2 * first[member] - 1
    gain = 0.0
    for step in range(_MIXTURE_STEPS + 1):
        _multiply(table.members, table.features, table.weights, spins, sums)
        means = _stratum_means(table, sums)
        for feature in range(sums.size):
            sums[feature] -= means[strata[feature]] * totals[feature]
            products[feature] = sums[feature] * spins[owners[feature]]
        couplings, gain = _stratum_means(table, products), 0.0
        for stratum, volume in enumerate(volumes):
            if volume:
                # The share of the edges that stay in one half, less the share that cross.
                contrast = min(max(couplings[stratum] * volume / (volume + 2), -0.99), 0.99)
                couplings[stratum] = math.atanh(contrast)
                value = volume / 2 * (math.log(2) - _entropy(0.5 + contrast / 2))
                gain += max(value - math.log1p(volume / 2) / 2, 0.0)
        if step == _MIXTURE_STEPS:
            break
        for member in range(first.size):
            first[member] = 0
        for feature in range(sums.size):
            first[owners[feature]] += couplings[strata[feature]] * sums[feature]
        for member in range(first.size):
            tanh = 1 - 2 / (1 + math.exp(first[member] + first[member]))
            spins[member] = 0.2 * spins[member] + 0.8 * tanh
    for member in range(first.size):
        first[member] = (1 + spins[member]) / 2
    return gain


@subroutine
def _entropy(chance: float) -> float:
    rest = 1 - chance
    return -chance * math.log(max(chance, _TINY)) - rest * math.log(max(rest, _TINY))


@subroutine
def _divide(first: np.ndarray, leaving: np.ndarray) -> float:
    """Flag the smaller half, and return the evidence of the labels; -∞ if that half is empty."""
    size, count, chosen = first.size, _total(first), 0
    value = math.lgamma(count + 1) + math.lgamma(size - count + 1) - math.lgamma(size + 2)
    for chance in first:
        value += _entropy(np.float64(chance))
        chosen += chance > 0.5
    for member in range(size):
        leaving[member] = (first[member] > 0.5) != (2 * chosen > size)
    return value if 0 < chosen < size else -np.inf
