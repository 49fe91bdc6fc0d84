"""The search: climb from each start in turn, until one gives a convincing partition."""

import logging
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from dmlsbm.engine import progress
from dmlsbm.sbm import moves, settings
from dmlsbm.sbm.model import Model
from dmlsbm.sbm.partition import Partition, Problem
from dmlsbm.sbm.starts import Starts
from dmlsbm.spectral.eigensolver import Ritz

Move = Callable[[Problem, Partition], Iterator[Partition]]
_log = logging.getLogger(__name__)


class Found(NamedTuple):
    partition: Partition
    converged: bool  # no move improves it
    ritz: Ritz | None  # of the normalised bias-adjusted squares, as far as the solver went


def search(problem: Problem) -> Found:
    """The best partition found, with K given or not."""
    starts, best, converged = Starts(problem), None, False
    for found in starts:
        overshoots = problem.k is None and found.k <= settings.SPECTRAL_GROUPS
        if overshoots and not problem.is_small and found.evidence > settings.DECISIVE:
            found = attempt(problem, found, moves.merge)  # sweeps between halves of a group crawl
        found, settled = moves.swept(problem, found), False
        _trace("start", problem, found)
        if best and 2 * found.k < (problem.k or 0) and best.evidence > found.evidence > 0:
            continue  # splitting it so far would take many rounds, and it is behind already
        if has_structure(problem, found):
            found, settled = climb(problem, found, moves.CHEAP)
        elif problem.k not in (None, found.k):
            continue
        confirmed = best is not None and _confirms(problem, found, best)
        if best is None or found.evidence > best.evidence:
            best, converged = starts.note(found), settled
        if confirmed or is_convincing(problem, best):
            if not starts.may_miss_groups:
                break
            before, best = best, attempt(problem, best, moves.split)
            if _is_level(before, best):
                return Found(best, converged, starts.ritz)
            if best.evidence < (1 + settings.SLIGHT) * before.evidence:
                break
            starts.note(best, outgrown=True)
    best = best or problem.one_group()
    may_miss_groups = problem.k is None and problem.family is Model
    if may_miss_groups or problem.is_small or not is_convincing(problem, best):
        best, converged = climb(problem, best, [*moves.CHEAP, moves.split])
    return Found(best, converged, starts.ritz)


@progress.stage("refinement")
def climb(problem: Problem, current: Partition, allowed: Sequence[Move]) -> tuple[Partition, bool]:
    """Make each move in turn, and keep it if the objective rises, until none does."""
    current = moves.constrained(problem, current)
    failed: dict[Move, Partition] = {}
    for _ in range(problem.rounds or problem.options.max_iter):
        before = current
        for move in allowed:
            if failed.get(move) is not current:
                failed[move], current = current, attempt(problem, current, move)
        if _is_level(before, current):
            return current, True
    return current, False


def _is_level(before: Partition, after: Partition) -> bool:
    """Whether a step gained too little for another to be worth its time."""
    gain, scale = after.evidence - before.evidence, abs(after.evidence)
    # Among thousands of groups, even one as distinct as the rest adds little to the whole.
    distinct = after.k > before.k and gain / (after.k - before.k) > scale / after.k / 10
    return gain < settings.LEVEL * scale + 0.1 and not distinct


def attempt(problem: Problem, current: Partition, move: Move) -> Partition:
    proposals = (moves.constrained(problem, each) for each in move(problem, current))
    result = moves.first_better(current, proposals) or current
    _trace(move.__name__, problem, result)
    return result


def is_convincing(problem: Problem, partition: Partition) -> bool:
    """Whether it beats chance, its nodes are sure of their groups, and each group is needed."""
    if problem.family is not Model:  # it starts from the block model's groups
        return not problem.has_time and partition.evidence > settings.DECISIVE
    doubt = settings.LOW_UNCERTAINTY if problem.has_budget else settings.HIGH_UNCERTAINTY
    if partition.evidence < settings.DECISIVE or partition.expected_error > doubt:
        return partition.k == problem.k == 1
    return problem.k is None or next(moves.merge(problem, partition), None) is None


def _confirms(problem: Problem, found: Partition, best: Partition) -> bool:
    """Whether a second start has reached the same height, where more starts would be dear."""
    near = abs(found.evidence - best.evidence) < settings.SETTLED * best.evidence
    return near and not problem.has_budget


def has_structure(problem: Problem, partition: Partition) -> bool:
    """Whether these groups, or unions of them, fit decisively better than chance."""
    if partition.evidence <= settings.DECISIVE:
        partition = next(moves.merge(problem, partition), partition)
    return partition.evidence > settings.DECISIVE


def _trace(step: str, problem: Problem, partition: Partition) -> None:
    facts = partition.k, partition.evidence, partition.model.prior, problem.view.passes
    progress.describe(f"K={partition.k:,}, score {partition.evidence:,.0f}")
    _log.debug("%s: K=%d, evidence %.0f, %s, after %d passes", step, *facts)
