"""A start for the paths: the static search, on windows of neighbouring layers."""

from dataclasses import replace

import numpy as np

from dmlsbm.engine import progress
from dmlsbm.engine.view import weight_statistics
from dmlsbm.labels import best_matching, compact
from dmlsbm.sbm.dynamic.paths import Paths, Timeline
from dmlsbm.sbm.partition import Problem
from dmlsbm.sbm.search import search

_NARROWING = 3
_MOST_WINDOWS = 100
_LEAST_EDGES = 3  # of a node in a window; with fewer there is nothing to cluster by
_AGREEMENT = 0.7  # the share of each group that two labellings must have in common


def widths(line: Timeline) -> list[int]:
    """The widths worth trying, from all the layers down."""
    found = [times := line.layers.size]
    least = times * max(
        _LEAST_EDGES * line.problem.n / line.problem.view.entries, 1 / _MOST_WINDOWS
    )
    while found[-1] > 1 and (width := -(-found[-1] // _NARROWING)) >= least:
        found.append(width)
    return found


@progress.stage("windows")
def windowed_paths(line: Timeline, width: int, k: int | None) -> tuple[np.ndarray, int]:
    """Labels from each window of at most `width` layers, with the numbers of the one before, and
    the number of groups. With `k`, every window looks for so many."""
    view, windows = line.problem.view, _windows(line.layers.size, width)
    latest, found, count = np.full(view.n_nodes, -1), [], k or 1
    for window in windows:
        if view.totals[line.channels[window]].any():
            part = _window_problem(line, window, k)
            partition = search(part).partition
            labels, active = part.view.of_active(partition.labels), part.view.active
            count = max(count, partition.k)
            latest[active] = renumbering(labels, latest[active], count)[labels]
        found.append(np.where(view.is_active, np.maximum(latest, 0), -1).astype(np.int32))
    rows = [compact(np.where(row < 0, count, row), count) for row in found]
    return np.repeat(rows, [window.size for window in windows], axis=0), count


def renumbering(labels: np.ndarray, earlier: np.ndarray, k: int) -> np.ndarray:
    """A permutation of the `k` groups under which most nodes keep their `earlier` number."""
    known = (earlier >= 0) & (labels < k)
    groups, continued, _ = best_matching(labels[known], earlier[known])
    numbers = np.full(k, -1)
    numbers[groups] = continued
    numbers[numbers < 0] = np.setdiff1d(np.arange(k), continued)
    return numbers


def confirms(line: Timeline, windowed: np.ndarray, width: int, paths: Paths) -> bool:
    """Whether every window found the groups that `paths` have at its middle."""
    for window in _windows(line.layers.size, width):
        middle = window[window.size // 2]
        left, right = (
            line.problem.view.of_active(each[middle]) for each in (windowed, paths.labels)
        )
        lefts, rights, shared = best_matching(left, right)
        sizes = np.maximum(np.bincount(left)[lefts], np.bincount(right)[rights])
        if (shared < _AGREEMENT * sizes).any():
            return False
    return True


def _windows(times: int, width: int) -> list[np.ndarray]:
    return np.array_split(np.arange(times), -(-times // width))


def _window_problem(line: Timeline, window: np.ndarray, k: int | None) -> Problem:
    problem, view = line.problem, line.problem.view
    scales = view.scales * np.isin(np.arange(view.scales.size), line.channels[window])
    found = weight_statistics(view.job, view.reweighting, scales)
    active = found.active[view.is_active[found.active]]
    view = replace(view, scales=scales, active=active, entries=int(found.entries.sum()))
    n = view.active.size
    # Nodes that moved within the window fit no group, so a thorough search would labour.
    problem = replace(
        problem, k=k and min(k, n), max_k=min(problem.max_k, n), budget=0, earlier=None
    )
    return problem.on(view)
