"""From a timeline to paths: starts from narrower and narrower windows, each followed by a climb."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from dmlsbm.engine import progress
from dmlsbm.labels import compact
from dmlsbm.sbm import merging
from dmlsbm.sbm.dynamic import chain, windows
from dmlsbm.sbm.dynamic.paths import Paths, Timeline
from dmlsbm.sbm.level import Fit, choose_level
from dmlsbm.sbm.moves import first_better
from dmlsbm.sbm.search import has_structure
from dmlsbm.sbm.settings import DECISIVE

_MOST_SWEEPS, _PATIENCE, _STEADY_SWEEPS = 48, 6, 3
_LAGS = 2, 3
_FIRST_RATE = 0.1  # the most that the chance of a redraw is taken to be before it is learnt
_SETTLED = 1e-3  # the share of labels that changed
_RATES_SETTLED = 0.02  # the change in the chances of moving, against their sum
_NOISE = 1e-3  # of the evidence, by which two runs to one answer differ


class Tracking(NamedTuple):
    paths: Paths
    window: int
    has_structure: bool


def track(line: Timeline, static: Fit, window: int | None) -> Tracking:
    """The best paths found; or, if moves explain nothing, the `static` fit's groups."""
    times, best, best_width = line.layers.size, None, line.layers.size
    fixed = line.fixed(static.partition)
    for width in ([window] if window else windows.widths(line)) if times > 1 else []:
        known = best is not None and best.evidence > DECISIVE
        start = fixed
        if width < times:
            labels, k = windows.windowed_paths(
                line, width, line.problem.k or (best.k if best and known else None)
            )
            if best and known and windows.confirms(line, labels, width, best):
                break
            start = line.paths(labels, k)
        found = _climb(line, start, min(1 / width, _FIRST_RATE))
        if window and found.moves.upheavals().size:  # a window that failed looks like one
            found = max(found, _climb(line, fixed, _FIRST_RATE), key=lambda paths: paths.evidence)
        if best is None or not known or _beats(found, best):
            best, best_width = found, width
        elif found.evidence > DECISIVE:  # otherwise, narrower windows may yet find what both missed
            break
    if best and best.evidence > DECISIVE and best.evidence > fixed.evidence + DECISIVE:
        return Tracking(best, best_width, True)
    if has_structure(static.problem, static.partition):
        return Tracking(line.fixed(choose_level(static).partition), times, True)
    return Tracking(fixed if line.problem.k else line.fixed(line.problem.one_group()), times, False)


def _beats(challenger: Paths, holder: Paths) -> bool:
    return challenger.evidence > holder.evidence + DECISIVE + _NOISE * max(holder.evidence, 0)


@progress.stage("paths")
def _climb(line: Timeline, start: Paths, rate: float) -> Paths:
    current = _swept(line, start, rate)
    while line.problem.k is None and (better := first_better(current, _fewer(line, current))):
        current = better
    for lag in _LAGS:
        # Two groups can swap numbers on the way through layers that hardly tell them apart.
        labels = _with_kept_numbers(current.labels.copy(), current.k, lag)
        if (labels != current.labels).any():
            renumbered = _swept(line, line.paths(labels, current.k), _usual_rate(current))
            current = first_better(current, [renumbered]) or current
    if current.moves.upheavals().size:
        # A badly started layer can keep itself going, by high rates of moving in and out again.
        steady = _swept(line, current, _usual_rate(current), _STEADY_SWEEPS)
        current = first_better(current, [steady]) or current
    return current


def _usual_rate(paths: Paths) -> float:
    return max(float(np.median(paths.switch_rates)), 1 / paths.labels.size)


def _fewer(line: Timeline, paths: Paths) -> Iterator[Paths]:
    """Fixed groups need one more for each route that nodes take. Paths do not, so merge groups
    that are alike, and dissolve the smallest: many at once, and then fewer."""
    rate = _usual_rate(paths)
    if paths.k > 1 and paths.moves.counts.size:
        numbers, merged = merging.merge_while_better(paths.model)
        if merged.k == paths.k:
            numbers, merged = merging.merge_some(paths.model, 1)
        labels = compact(np.append(numbers, merged.k), merged.k)[paths.labels]
        yield _swept(line, line.paths(labels, merged.k), rate, most=2 * _STEADY_SWEEPS)
    order, count = np.argsort(paths.model.counts.sizes, kind="stable"), paths.k // 2
    while count and paths.moves.counts.size:
        yield _swept(line, paths, rate, barred=order[:count], most=2 * _STEADY_SWEEPS)
        count //= 4


def _swept(
    line: Timeline,
    paths: Paths,
    rate: float,
    steady: int = 1,
    barred: np.ndarray | None = None,
    most: int = _MOST_SWEEPS,
) -> Paths:
    """Expectation-maximisation of the paths, their chain and the rates: the best of its steps.

    The first `steady` sweeps take nodes to redraw at `rate` throughout, and into no `barred` group.
    """
    best, failures, counts = None, 0, np.empty((0, 0))
    for sweeps in range(1, most + 1 if paths.k > 1 else 0):
        shares = line.shares(paths)
        if barred is not None and sweeps == 1:
            shares[:, barred] = 0
            shares /= shares.sum(axis=1, keepdims=True)
        if sweeps <= steady or counts.shape[1] != paths.k + 1:
            redraws = chain.steady_rates(rate, line.steps)[:, None] * shares[1:]
        else:
            redraws = chain.learn_redraws(counts, shares[1:], line.steps)
        labels, counts = line.sweep(paths, np.vstack([shares[:1], redraws]))
        changed = np.count_nonzero(labels != paths.labels) / labels.size
        held = paths.model.prior if changed < 10 * _SETTLED else None
        rates = (counts[:, :-1] * (1 - shares[1:])).sum(axis=1) / np.maximum(counts[:, -1], 1)
        before, paths = paths, line.paths(_with_kept_numbers(labels, paths.k), paths.k, held)
        paths = replace(paths, switch_rates=rates)
        if line.problem.k and paths.k < before.k:
            return best or before
        failures = 0 if best is None or _beats(paths, best) else failures + 1
        best = paths if best is None or paths.evidence > best.evidence else best
        shifted = abs(rates - before.switch_rates).sum() - _RATES_SETTLED * rates.sum()
        settled = sweeps > steady and changed < _SETTLED and shifted < 1 / line.problem.n
        if settled or failures >= _PATIENCE or paths.k == 1:
            break
    return best or paths


def _with_kept_numbers(labels: np.ndarray, k: int, lag: int = 1) -> np.ndarray:
    """Renumber in place, so that a number goes with most of those who had it `lag` layers ago."""
    for time in range(lag, len(labels)):
        before, now = labels[time - lag], labels[time]
        moved = before[before != now]
        if (
            moved.size
            and (
                2 * np.bincount(moved, minlength=k + 1) > np.bincount(before, minlength=k + 1)
            ).any()
        ):
            numbers = windows.renumbering(now, before.astype(np.int64), k)
            if (numbers != np.arange(k)).any():
                labels[time:] = np.append(numbers, k).astype(labels.dtype)[labels[time:]]
    return labels
