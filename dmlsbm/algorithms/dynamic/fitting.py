"""From a timeline to paths: the width of the windows, the number of groups, and refinement."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import linear_sum_assignment

from dmlsbm.algorithms import choose_k, methods
from dmlsbm.algorithms.activity import Activity
from dmlsbm.algorithms.dynamic import chain, windows
from dmlsbm.algorithms.dynamic.model import PathFit, margin
from dmlsbm.algorithms.dynamic.passes import Timeline, survey, sweep
from dmlsbm.algorithms.embedding import Effort
from dmlsbm.algorithms.search import DECISIVE
from dmlsbm.execution import progress

_MOST_SWEEPS = 40
_SETTLED = 1e-3  # share of labels that changed
_SAME = 0.005  # share of the evidence by which two runs to one answer may differ
_MISFIT_GAIN = 0.05  # where no block model fits, every further group gains something
_PATIENCE = 2  # values of K past the best


@dataclass(frozen=True, eq=False)
class Tracking:
    fit: PathFit
    window: int
    rates: np.ndarray  # the chance of moving in each step
    has_structure: bool


def track(line: Timeline, request: methods.Request, window: int | None, effort: Effort) -> Tracking:
    """The best paths found; or, if moves explain nothing, the groups of a fit without them."""
    if line.steps.size and request.k != 1:
        if request.k is None:
            found = _choose_k(line, request.max_k, window, effort)
        else:
            found = _choose_window(line, request.k, window, effort)
        if found.has_structure and _has_drift(line, found.fit):
            return found
    fixed = methods.cluster(line.ties.job, request, effort)
    assert fixed.fit is not None
    structure = fixed.search.has_structure(fixed.fit)
    fit = survey(line, np.tile(fixed.labels, (line.layers.size, 1)), fixed.k)
    return Tracking(fit, line.layers.size, np.zeros(line.steps.size), structure)


def _choose_k(line: Timeline, max_k: int, window: int | None, effort: Effort) -> Tracking:
    """Climb the paths' evidence from the eigenvalue gap.

    Fixed groups need one more for each route that nodes take. Paths do not, so K is not inflated.
    """
    most = min(max_k, line.ties.active.size)
    first = choose_k.gap_selection(line.ties, most, effort)[0].k
    best = _choose_window(line, first, window, effort)
    for direction in (1, -1):
        k = first + direction
        while 2 <= k <= most and abs(k - best.fit.k) <= _PATIENCE:
            other = _choose_window(line, k, window, effort)
            fewer, more = sorted((best, other), key=lambda each: each.fit.k)
            misfit = more.fit.activity is Activity.NODE_AND_LAYER and more.fit.k > first
            best = more if _beats(more, fewer, _MISFIT_GAIN if misfit else 0) else fewer
            k += direction
    return best


def _choose_window(line: Timeline, k: int, window: int | None, effort: Effort) -> Tracking:
    """Narrow the windows for as long as the refined paths get better."""
    best = None
    for width in [window] if window else windows.widths(line):
        with progress.stage("windows"):
            start = survey(line, windows.windowed_paths(line, width, k, effort), k)
        with progress.stage("paths"):
            other = _refine(line, start, width)
        if best is not None and best.has_structure and not _beats(other, best, _SAME):
            return other if _beats(other, best, 0) else best
        best = other
    assert best is not None
    return best


def _beats(challenger: Tracking, holder: Tracking, share: float) -> bool:
    return margin(challenger.fit, holder.fit) > DECISIVE + share * max(holder.fit.evidence(), 0)


def _refine(line: Timeline, fit: PathFit, width: int) -> Tracking:
    """Expectation-maximisation of the paths, their chain and every layer's connectivity."""
    rates = chain.steady_rates(min(1 / width, 0.1), line.steps)
    transitions, before = chain.even_transitions(rates, fit.k), fit
    for _ in range(_MOST_SWEEPS):
        paths, moves = sweep(line, fit, transitions)
        _keep_numbers(paths, moves)
        transitions = chain.learn_transitions(moves, line.steps)
        earlier, before, fit = before, fit, survey(line, paths, fit.k, like=fit)
        # All nodes move at once, so a few pairs swap groups for ever: look two sweeps back too.
        changed = min(np.count_nonzero(paths != old.paths) for old in (before, earlier))
        if changed < _SETTLED * fit.sizes.sum() and fit.activity is before.activity:
            break
    return Tracking(fit, width, chain.shares_moved(moves), fit.evidence() > DECISIVE)


def _keep_numbers(paths: np.ndarray, moves: np.ndarray) -> None:
    """Renumber in place, so that a group's number goes with most of its members."""
    for step, table in enumerate(moves):
        _, heirs = linear_sum_assignment(table + np.eye(len(table)), maximize=True)
        if (heirs != np.arange(heirs.size)).any():
            paths[step + 1] = np.argsort(heirs)[paths[step + 1]]
            moves[step], moves[step + 1 : step + 2] = (
                table[:, heirs],
                moves[step + 1 : step + 2, heirs],
            )


def _has_drift(line: Timeline, fit: PathFit) -> bool:
    """Whether the paths fit better than keeping each node in the group it is most often in."""
    visits = [np.count_nonzero(fit.paths == group, axis=0) for group in range(fit.k)]
    usual = np.argmax(visits, axis=0).astype(fit.paths.dtype)
    return margin(fit, survey(line, np.tile(usual, (len(fit.paths), 1)), fit.k, fit)) > DECISIVE
