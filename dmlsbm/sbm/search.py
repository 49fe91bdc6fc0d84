"""The search: climb from each start in turn, until one gives a convincing partition."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from dmlsbm.engine import progress
from dmlsbm.sbm import moves, settings
from dmlsbm.sbm.model import Model
from dmlsbm.sbm.partition import Partition, Problem
from dmlsbm.sbm.starts import Starts
from dmlsbm.spectral.eigensolver import Ritz

Move = Callable[[Problem, Partition], Iterator[Partition]]
CHEAP_MOVES: list[Move] = [moves.sweep, moves.merge, moves.dissolve]
ALL_MOVES: list[Move] = [*CHEAP_MOVES, moves.split]

import os
def log(*a):
    if os.environ.get("DBG"):
        import time
        print(f"{time.perf_counter()%1000:8.3f}", *a, flush=True)
def show(p): return f"k={p.k} ev={p.evidence:.0f} err={p.expected_error:.3f} {p.model.prior[0].name} {p.model.prior[1:]} listed={p.model.listed.sum()}/{p.model.listed.size}"

class Found(NamedTuple):
    partition: Partition
    converged: bool  # no move improves it
    ritz: Ritz | None  # of the normalised bias-adjusted squares, as far as the solver went


def search(problem: Problem) -> Found:
    """The best partition found, with K given or not."""
    starts, best = Starts(problem), None
    for start in starts:
        log("START", show(start), problem.view.passes, starts.ritz and starts.ritz.iterations)
        found, converged = attempt(replace(problem, k=None), start, moves.sweep) if 0 else moves.swept(problem, start), False
        log("  first", show(found), problem.view.passes)
        if has_structure(problem, found):
            found, converged = climb(problem, found, CHEAP_MOVES)
        elif problem.k in (None, found.k) or best is None:
            pass
        else:
            continue
        if best is None or best.k != (problem.k or best.k) or found.evidence > best.evidence + settings.DECISIVE:
            best = starts.note(found)
        if is_convincing(problem, best):
            if not starts.may_miss_groups:
                break
            if (finer := attempt(problem, best, moves.split)) is best:
                return Found(best, converged, starts.ritz)
            best = starts.note(finer, outgrown=True)
    assert best is not None
    if problem.k is None or problem.has_budget or not is_convincing(problem, best):
        best, converged = climb(problem, best, ALL_MOVES)
    return Found(best, converged, starts.ritz)


def attempt(problem: Problem, current: Partition, move: Move) -> Partition:
    proposals = (moves.constrained(problem, each) for each in move(problem, current))
    return moves.first_better(current, proposals) or current


@progress.stage("refinement")
def climb(problem: Problem, start: Partition, allowed: Sequence[Move]) -> tuple[Partition, bool]:
    """Make each move in turn, and keep it if the objective rises, until none does."""
    current = moves.constrained(problem, start)
    log("  swept", show(current), problem.view.passes)
    for _ in range(problem.options.max_iter):
        before = current
        for move in allowed:
            current = attempt(problem, current, move)
            log("  ", move.__name__, show(current), problem.view.passes)
        if current.evidence - before.evidence < settings.SETTLED * abs(current.evidence) + 0.1 and current.k == before.k:
            return current, True
    return current, False


def is_convincing(problem: Problem, partition: Partition) -> bool:
    """Whether it beats chance, its nodes are sure of their groups, and each group is needed."""
    if problem.has_budget and problem.family is not Model:
        return False
    doubt = settings.LOW_UNCERTAINTY if problem.has_budget else settings.HIGH_UNCERTAINTY
    if partition.evidence < settings.DECISIVE or partition.expected_error > doubt:
        return partition.k == problem.k == 1
    return problem.k is None or partition.k == problem.k and next(moves.merge(problem, partition), None) is None


def has_structure(problem: Problem, partition: Partition) -> bool:
    """Whether these groups, or unions of them, fit decisively better than chance."""
    if partition.evidence <= settings.DECISIVE:
        partition = next(moves.merge(problem, partition), partition)
    return partition.evidence > settings.DECISIVE
