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
from dmlsbm.engine import progress
from dmlsbm.memberships import usual_labels

_MOST_SWEEPS, _CHECK_EVERY, _STEADY_SWEEPS = 48, 8, 3
_FIRST_RATE = 0.1  # the most that the chance of moving is taken to be before it is learnt
_SETTLED = 1e-3  # share of labels that changed
_NOISE, _MUCH = 1e-3, 0.05  # shares of the evidence; two runs to one answer differ by the first
_PATIENCE = 2  # values of K past the best


@dataclass(frozen=True, eq=False)
class Tracking:
    fit: PathFit
    window: int
    rates: np.ndarray  # the chance of moving in each step
    has_structure: bool


def track(line: Timeline, request: methods.Request, window: int | None, effort: Effort) -> Tracking:
    """The best paths found; or, if moves explain nothing, the groups of a fit without them."""
    if line.steps.size and 1 < (request.k or min(2, request.max_k)) <= line.ties.active.size:
        if request.k is None:
            found = _choose_k(line, request.max_k, window, effort)
        else:
            found = _choose_window(line, request.k, window, effort)
        if found.has_structure and _has_drift(line, found.fit):
            return _test_upheavals(line, found)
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
    gaps = choose_k.gap_selection(line.ties, most, effort)[0]
    gap, best = gaps.k, _choose_window(line, gaps.k, window, effort)
    if gaps.clear and best.has_structure:  # a wrong K confirms no width, and would try them all
        window = best.window
    for k in range(gap - 1, 1, -1):
        fewer = _choose_window(line, k, window, effort)
        if not _beats(best, fewer, _NOISE):
            best = fewer
        elif best.fit.k - k >= _PATIENCE or _beats(best, fewer, _MUCH):
            break
    for k in range(gap + 1, most + 1):
        if k - best.fit.k > _PATIENCE:
            break
        more = _choose_window(line, k, window, effort)
        # Real networks, whose degrees vary, fit no block model: every further group gains a little.
        if _beats(more, best, _NOISE if more.fit.activity is Activity.NONE else _MUCH):
            best = more
    return best


def _choose_window(line: Timeline, k: int, window: int | None, effort: Effort) -> Tracking:
    """Narrow the windows until they find nothing new, or lead to no better paths."""
    best = None
    for width in [window] if window else windows.widths(line):
        with progress.stage("windows"):
            start = windows.windowed_paths(line, width, k, effort)
        if best and best.has_structure and windows.confirms(line, start, width, best.fit.paths):
            break
        other = _refine(line, survey(line, start, k), width, min(1 / width, _FIRST_RATE))
        if best is None or not best.has_structure or _beats(other, best, _NOISE):
            best = other
        elif other.has_structure:  # otherwise, narrower windows may yet find what both missed
            break
    assert best is not None
    return best


def _test_upheavals(line: Timeline, found: Tracking) -> Tracking:
    """A badly started layer can keep itself going, by high rates of moving in and out again."""
    if not chain.upheavals(found.fit.moves).size:
        return found
    other = _refine(line, found.fit, found.window, np.median(found.rates), _STEADY_SWEEPS)
    return found if _beats(found, other, 0) else other


def _beats(challenger: Tracking, holder: Tracking, share: float) -> bool:
    return margin(challenger.fit, holder.fit) > DECISIVE + share * max(holder.fit.evidence, 0)


@progress.stage("paths")
def _refine(line: Timeline, fit: PathFit, width: int, rate: float, steady: int = 1) -> Tracking:
    """Expectation-maximisation of the paths, their chain and every layer's connectivity.

    The first `steady` sweeps take nodes to move at `rate` throughout.
    """
    rates = chain.steady_rates(rate, line.steps)
    transitions, earlier = chain.even_transitions(rates, fit.k), None
    for sweeps in range(1, _MOST_SWEEPS + 1):
        paths, moves = sweep(line, fit, transitions)
        _keep_numbers(paths, moves)
        if sweeps >= steady:
            transitions = chain.learn_transitions(moves, line.steps)
        before, fit = fit, survey(line, paths, fit.k, like=fit)
        changed = np.count_nonzero(paths != before.paths) / fit.sizes.sum()
        if sweeps > steady and changed < _SETTLED and fit.activity is before.activity:
            break
        if sweeps % _CHECK_EVERY == 0:
            if fit.evidence < 0 or (earlier and margin(fit, earlier) < _NOISE * fit.evidence):
                break
            earlier = fit
    return Tracking(fit, width, chain.shares_moved(moves), fit.evidence > DECISIVE)


def _keep_numbers(paths: np.ndarray, moves: np.ndarray) -> None:
    """Renumber in place, so that a group's number goes with most of its members."""
    order = unchanged = np.arange(moves.shape[1])
    for step, table in enumerate(moves):
        _, heirs = linear_sum_assignment(table + np.eye(len(table)), maximize=True)
        moves[step], order = table[np.ix_(order, heirs[order])], heirs[order]
        if (order != unchanged).any():
            paths[step + 1] = np.argsort(order)[paths[step + 1]]


def _has_drift(line: Timeline, fit: PathFit) -> bool:
    """Whether the paths fit better than keeping each node in the group it is most often in."""
    usual = usual_labels(fit.paths).astype(fit.paths.dtype)
    return margin(fit, survey(line, np.tile(usual, (len(fit.paths), 1)), fit.k, fit)) > DECISIVE
