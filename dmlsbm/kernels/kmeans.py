"""Weighted k-means on a small sample, held a coordinate a row so that loops run along points.

scikit-learn's takes longer to start than a whole fit of a small network.
"""

import numpy as np

from dmlsbm.compiler import kernel, subroutine
from dmlsbm.kernels.hashing import uniform
from dmlsbm.kernels.lanes import WIDTH, load, splat, store

_ROUNDS = 50
_SETTLED = 1e-3  # relative gain in a round


@subroutine
def _measure(points: np.ndarray, centre: np.ndarray, distances: np.ndarray) -> None:
    distances[:] = 0
    for axis in range(points.shape[0]):
        value = centre[axis]
        for point in range(points.shape[1]):
            distances[point] += (points[axis, point] - value) ** 2


@subroutine
def _spread_centres(points: np.ndarray, weights: np.ndarray, k: int, stream: int) -> np.ndarray:
    """Greedy k-means++: of a few far-off candidates for each centre, keep the most useful."""
    count, tries = weights.size, 2 + int(np.log(k))
    centres = np.empty((k, points.shape[0]), np.float32)
    nearest, distances = np.full(count, 1e12, np.float32), np.empty(count, np.float32)
    candidate, reach = np.empty(points.shape[0], np.float32), np.empty(count)
    for group in range(k):
        total, least = 0.0, np.inf
        for point in range(count):
            total += weights[point] * nearest[point]
            reach[point] = total
        for attempt in range(tries if group else 1):
            pick = np.searchsorted(reach, total * uniform(stream, group * tries + attempt))
            for axis in range(candidate.size):
                candidate[axis] = points[axis, min(pick, count - 1)]
            _measure(points, candidate, distances)
            cost = np.float32(0)
            for point in range(count):
                cost += weights[point] * min(nearest[point], distances[point])
            if cost < least:
                least = float(cost)
                for axis in range(candidate.size):
                    centres[group, axis] = candidate[axis]
        _measure(points, centres[group], distances)
        for point in range(count):
            nearest[point] = min(nearest[point], distances[point])
    return centres


@kernel
def kmeans(
    points: np.ndarray, weights: np.ndarray, k: int, stream: int
) -> tuple[float, np.ndarray]:
    """One run from one start: its weighted sum of squares, and its centres."""
    dimensions, count = points.shape
    centres = _spread_centres(points, weights, k, stream)
    nearest, distances = np.empty(count, np.float32), np.empty(count, np.float32)
    labels, cost = np.zeros(count, np.uint32), np.inf
    for _ in range(_ROUNDS):
        nearest[:] = np.inf
        for group in range(k):
            _measure(points, centres[group], distances)
            for point in range(count):
                closer = distances[point] < nearest[point]
                labels[point] = np.uint32(group) if closer else labels[point]
                nearest[point] = distances[point] if closer else nearest[point]
        sums, masses = np.zeros((k, dimensions)), np.zeros(k)
        before, cost = cost, 0.0
        for point in range(count):
            cost += weights[point] * nearest[point]
            masses[labels[point]] += weights[point]
            for axis in range(dimensions):
                sums[labels[point], axis] += weights[point] * points[axis, point]
        for group in range(k):
            for axis in range(dimensions if masses[group] else 0):
                centres[group, axis] = sums[group, axis] / masses[group]
        if cost >= before * (1 - _SETTLED):
            break
    return cost, centres


@kernel
def assign_points(
    points: np.ndarray, centres: np.ndarray, k: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each row's nearest centre, and each centre's sum and number of rows.

    Here a point is a row, and `centres` has a lane for each centre.
    """
    lines = centres.shape[1] // WIDTH
    labels, distances = np.empty(len(points), np.uint32), np.empty(lines * WIDTH, np.float32)
    sums, sizes = np.zeros((k, points.shape[1])), np.zeros(k, np.int64)
    for row in range(len(points)):
        for line in range(lines):
            total = splat(0)
            for axis in range(points.shape[1]):
                gap = splat(points[row, axis]) - load(centres, axis * lines + line)
                total = total + gap * gap
            store(distances, line, total)
        best, least = 0, distances[0]
        for group in range(1, k):
            best = group if distances[group] < least else best
            least = min(least, distances[group])
        labels[row] = best
        sizes[best] += 1
        for axis in range(points.shape[1]):
            sums[best, axis] += points[row, axis]
    return labels, sums, sizes
