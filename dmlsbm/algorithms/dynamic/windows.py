"""A start for the paths: the bias-adjusted squares of neighbouring layers, summed and clustered."""

import numpy as np

from dmlsbm.algorithms import starts
from dmlsbm.algorithms.activity import degrees_show_groups
from dmlsbm.algorithms.dynamic.passes import Timeline
from dmlsbm.algorithms.eigensolver import block_width
from dmlsbm.algorithms.embedding import Effort, squares_steps, worth_trying
from dmlsbm.algorithms.search import Search
from dmlsbm.algorithms.ties import Ties, as_counts
from dmlsbm.labels import best_matching, compact, numbers_like

_NARROWING = 3
_MOST_WINDOWS = 100
_AGREEMENT = 0.7  # the share of each group that two labellings must have in common
_LEAST_TIES = 3  # of a node in a window; with fewer there is nothing to cluster by


def widths(line: Timeline) -> list[int]:
    """The widths worth trying, from all the layers down."""
    found = [times := line.layers.size]
    least = times * max(_LEAST_TIES * line.ties.active.size / line.ties.entries, 1 / _MOST_WINDOWS)
    while found[-1] > 1 and (width := -(-found[-1] // _NARROWING)) >= least:
        found.append(width)
    return found


def windowed_paths(line: Timeline, width: int, k: int, effort: Effort) -> np.ndarray:
    """Cluster each window of at most `width` layers, keeping the numbers of the one before."""
    ties, times = line.ties, line.layers.size
    paths = compact(np.zeros((times, ties.n_nodes), np.uint8), k)
    latest = np.full(ties.n_nodes, -1)
    for window in _windows(times, width):
        if ties.totals[line.channels[window]].any():
            chosen = np.isin(np.arange(ties.job.blocks.n_layers), line.layers[window])
            part = as_counts(ties.job, chosen.astype(float), line.threshold)
            labels = part.of_active(_cluster(part, k, effort))
            latest[part.active] = numbers_like(labels, k, latest[part.active])[labels]
        paths[window] = np.maximum(latest, 0)
    return paths


def confirms(line: Timeline, windowed: np.ndarray, width: int, paths: np.ndarray) -> bool:
    """Whether every window found the groups that `paths` have at its middle."""
    for window in _windows(line.layers.size, width):
        middle = window[window.size // 2]
        left, right = (line.ties.of_active(each[middle]) for each in (windowed, paths))
        lefts, rights, shared = best_matching(left, right)
        sizes = np.maximum(np.bincount(left)[lefts], np.bincount(right)[rights])
        if (shared < _AGREEMENT * sizes).any():
            return False
    return True


def _windows(times: int, width: int) -> list[np.ndarray]:
    return np.array_split(np.arange(times), -(-times // width))


def _cluster(ties: Ties, k: int, effort: Effort) -> np.ndarray:
    """Rough groups. Nodes that moved within the window fit none, so a full fit would labour."""
    search = Search(ties, effort.seed, k)
    k = min(k, ties.active.size)
    steps = squares_steps(ties, block_width(k), effort)
    for ritz, _ in worth_trying(
        ties, steps, k, at_once=not ties.cheap and degrees_show_groups(ties)
    ):
        fit = search.refine(starts.spectral(ties, ritz, k, effort), briefly=True)
        if fit.k == k and fit.crisp and search.is_sound(fit):
            break
    return fit.labels
