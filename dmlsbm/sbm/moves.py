"""The moves of the search. Each proposes partitions, and `first_better` decides."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Protocol

import numpy as np

from dmlsbm.engine.sweeps import has_labelled_neighbour
from dmlsbm.labels import compact
from dmlsbm.sbm import merging, settings
from dmlsbm.sbm.degrees import Correction
from dmlsbm.sbm.partition import Partition, Problem
from dmlsbm.sbm.splitting import Splits, propose_splits

_FEW_MOVED = 0.02  # of the nodes; from here on, those that were sure are not asked again
_HALVINGS, _ROUGH_SWEEPS = 2, 3


class HasEvidence(Protocol):
    @property
    def evidence(self) -> float: ...


def first_better[State: HasEvidence](current: State, proposals: Iterable[State]) -> State | None:
    """The one test that every move must pass."""
    return next((each for each in proposals if each.evidence > current.evidence + 1e-6), None)


def sweep(problem: Problem, partition: Partition) -> Iterator[Partition]:
    """Move every node to its likeliest group, and estimate the rates again, while that helps."""
    yield swept(problem, partition)


def choose_prior(problem: Problem, partition: Partition) -> Iterator[Partition]:
    """Take the likeliest degree correction and prior on the rates."""
    yield with_best_prior(partition)


def merge(problem: Problem, partition: Partition) -> Iterator[Partition]:
    """Merge the groups whose difference does not pay for their rates and labels."""
    models, corrections = [partition.model], problem.degrees.evidence
    # Slices by degree may each be worth keeping without a correction, yet none with one.
    if partition.model.prior.correction is Correction.NONE and corrections[Correction.NONE] < 0:
        models.append(
            problem.family.best(
                partition.model.counts, [max(corrections, key=corrections.__getitem__)]
            )
        )
    for model in models:
        numbers, merged = merging.merge_while_better(model)
        if (
            merged.k < partition.k
            and (merged := problem.family.best(merged.counts)).evidence > partition.evidence
        ):
            yield problem.merged(partition, numbers, merged)


def split(problem: Problem, partition: Partition) -> Iterator[Partition]:
    """Split the groups that seem to be two, and merge back those that prove not to be."""
    if (room := (problem.most_groups if problem.k else problem.max_k) - partition.k) <= 0:
        return
    splits = propose_splits(problem, partition)
    # With K given, a split that loses may still lose less than the one that it replaces.
    least = -np.inf if problem.k and problem.is_small else 0
    count = min(int(np.sum(splits.gains > least)), room)
    while count > 0:
        finer = swept(problem, _with_splits(problem, partition, splits, count))
        yield problem.merged(finer, *merging.merge_while_better(finer.model))
        count = count // 4 if problem.is_small else 0


def dissolve(problem: Problem, partition: Partition) -> Iterator[Partition]:
    """Send each member of the smallest groups to its best other group.

    A few strays from many groups can pass for one, since no single merge suits them all.
    """
    sizes, scores = partition.sizes, partition.model.scores()
    order = np.argsort(sizes, kind="stable")
    count = np.count_nonzero(sizes < np.median(sizes) / 4) + problem.has_budget
    for _ in range(1 + _HALVINGS * problem.has_budget):
        if not 0 < count < partition.k:
            return
        doomed = np.zeros(partition.k + 1, bool)
        doomed[order[:count]] = True
        barred = replace(scores, offsets=np.where(doomed[:-1], -1e30, scores.offsets))
        labels = problem.update(partition.labels, barred, doomed[partition.labels]).labels
        yield problem.moved(partition, labels)
        count //= 2


CHEAP = [sweep, choose_prior, merge, dissolve]


def constrained(problem: Problem, partition: Partition) -> Partition:
    """The nearest partition that has the given number of groups, or at most the most allowed."""
    most, forced = problem.k or problem.max_k, False
    if partition.k > most:
        numbers, model = merging.merge_down(partition.model, most)
        partition = problem.merged(partition, numbers, problem.family.best(model.counts))
    elif partition.k >= (problem.k or 1):
        return partition
    while partition.k < (problem.k or 1):
        splits = propose_splits(problem, partition)
        if not np.isfinite(splits.gains).any():  # the edges tell no members apart, so any will do
            largest = np.flatnonzero(partition.labels == partition.sizes.argmax())
            gains = np.where(partition.sizes == largest.size, 0, -np.inf)
            splits = Splits(gains, largest[: largest.size // 2])
        forced |= not (splits.gains > 0).any()
        count = min(most - partition.k, max(int(np.sum(splits.gains > 0)), 1 + partition.k // 2))
        partition = swept(problem, _with_splits(problem, partition, splits, count), rough=True)
    # Splits that nothing called for only crawl, so they get no more sweeps.
    return partition if forced else swept(problem, partition)


def swept(problem: Problem, partition: Partition, rough: bool = False) -> Partition:
    """`partition` after sweeps. With K given, or in a `rough` few, no group is emptied."""
    if partition.settled:
        return partition
    wanted, gained, judged = problem.view.is_active, 0.0, partition.evidence
    for _ in range(0 if partition.k == 1 else _ROUGH_SWEEPS if rough else settings.MOST_SWEEPS):
        labels, uncertainty = problem.update(partition.labels, partition.model.scores(), wanted)
        movers = np.flatnonzero(labels != partition.labels)
        steps = _partial_moves(
            problem, partition, labels, movers, rough or partition.k == problem.k
        )
        before, better = partition, first_better(partition, steps)
        settled = better is None or movers.size <= settings.SETTLED * problem.n
        gain = (better or before).evidence - before.evidence
        # With too few groups given, their borders creep a long way by small gains.
        settled = settled or (gain < settings.SETTLED * before.evidence and not problem.k)
        partition = replace(better or partition, uncertainty=uncertainty, settled=settled)
        if partition.evidence - judged > abs(judged) / 8:  # better labels may suit another prior
            partition = with_best_prior(partition)
            judged = partition.evidence
        gained += gain
        # Sweeps between two parts of one group go on gaining a little; a merge is the quicker end.
        crawling = partition.evidence > 0 and gain < gained / 100 and not problem.k
        if settled or crawling or is_hopeless(before, partition):
            break
        wanted = problem.view.is_active
        steady = partition.k == before.k and (partition.sizes < 1.1 * before.sizes).all()
        if (
            movers.size < _FEW_MOVED * problem.n
            and steady
            and partition.model.prior == before.model.prior
        ):
            wanted = uncertainty > 0
            wanted[movers] = True
    return partition


def is_hopeless(before: Partition, after: Partition) -> bool:
    return after.evidence + settings.PATIENCE * (after.evidence - before.evidence) <= 0


def completed(problem: Problem, labels: np.ndarray, k: int) -> Partition:
    """A partition from labels of which some are `k`. Those nodes are placed by their neighbours."""
    partition = problem.partition(labels, k)
    while partition.sizes.sum() < problem.n:
        labels, k = partition.labels, partition.k
        reached = has_labelled_neighbour(problem.view, labels, k)
        placed = problem.update(labels, partition.model.scores(), reached).labels
        if np.count_nonzero(placed != labels) <= settings.SETTLED * problem.n or not reached.any():
            placed[placed == k] = partition.sizes.argmax()
        partition = problem.partition(placed, k)
    return partition


def with_best_prior(partition: Partition) -> Partition:
    if partition.model.is_best:
        return partition
    best = partition.model.best(partition.model.counts)
    if best.evidence < partition.evidence:
        return partition
    settled = partition.settled and best.prior[:2] == partition.model.prior[:2]
    return replace(partition, model=best, settled=settled)


def _partial_moves(
    problem: Problem, partition: Partition, labels: np.ndarray, movers: np.ndarray, keep: bool
) -> Iterator[Partition]:
    """Nodes that move at once can undo each other, so next try a random half of the moves."""
    for _ in range(1 + _HALVINGS):
        trial = partition.labels.copy()
        trial[movers] = labels[movers]
        while keep and not (filled := np.bincount(trial, minlength=partition.k + 1) > 0)[:-1].all():
            trial = np.where(filled[partition.labels], trial, partition.labels)
        if movers.size:
            yield problem.moved(partition, trial)
        if movers.size <= settings.SETTLED * problem.n:
            return
        movers = movers[problem.rng.random(movers.size) < 0.5]


def _with_splits(problem: Problem, partition: Partition, splits: Splits, count: int) -> Partition:
    """Start a new group in each of the `count` groups whose splits gain most."""
    chosen = np.argsort(-splits.gains, kind="stable")[:count]
    numbers = np.arange(partition.k)
    numbers[chosen] = partition.k + np.arange(chosen.size)
    k = partition.k + chosen.size
    old = compact(np.append(np.arange(partition.k), k), k)[partition.labels]
    labels = old.copy()
    labels[splits.leavers] = numbers[labels[splits.leavers]]
    slight = splits.gains[chosen].sum() < settings.SLIGHT * partition.evidence
    corrections = [partition.model.prior.correction] if slight else None
    return problem.divided(replace(partition, labels=old), labels, k, corrections)
