"""Choosing the number of groups."""

from collections import deque
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np
from scipy.special import xlogy

from dmlsbm.algorithms import auto, starts, sweeps
from dmlsbm.algorithms.activity import Activity, degrees_hint_at_groups
from dmlsbm.algorithms.cohesion import PlantedPartition, is_assortative, modularity_by_k
from dmlsbm.algorithms.eigensolver import Ritz, block_width
from dmlsbm.algorithms.embedding import (
    Effort,
    converged,
    eigenpairs,
    signals,
    squares_steps,
    sum_eigenpairs,
    worth_trying,
)
from dmlsbm.algorithms.operators import normalised_sum
from dmlsbm.algorithms.refine import Fit, describe
from dmlsbm.algorithms.reweighting import HELD_OUT
from dmlsbm.algorithms.search import DECISIVE, Search
from dmlsbm.algorithms.ties import Ties, training_ties
from dmlsbm.engine import progress
from dmlsbm.engine.checkpoint import Checkpoint
from dmlsbm.kernels.lanes import WIDTH

_SURPLUS = 2  # groups to spare before a count is believed
_LOOKS = 12  # iterations of the solver, for groups inside groups
_ANNEALED = 8, 32  # groups
_SHOWS_CLEAR_GAPS = 7  # iterations, after which a value that far above the noise has come out
_PATIENCE = 2  # values of K past the best
_CLEAR_RATIO = 1.25  # of the largest eigenvalue gap to the next


@dataclass(frozen=True)
class Selection:
    """How K was chosen."""

    k: int
    rule: str  # "split-merge", "eigengap", "modularity" or "cross-validation"
    scores: dict[int, float]  # by K: log Bayes factors, ratios, modularities or log-likelihoods
    eigenvalues: np.ndarray  # of the normalised bias-adjusted squares
    capped: bool  # the search stopped at max_clusters

    @property
    def runner_up(self) -> int | None:
        others = [k for k in self.scores if k != self.k]
        return max(others, key=self.scores.__getitem__, default=None)

    @property
    def stands_out(self) -> bool:
        """For the eigenvalue gap: whether it is larger than noise leaves."""
        return self.scores.get(self.k, 0) > _CLEAR_RATIO

    @property
    def clear(self) -> bool:
        if self.runner_up is None:
            return True
        best, second = self.scores[self.k], self.scores[self.runner_up]
        if self.rule in ("eigengap", "modularity"):
            return best > _CLEAR_RATIO * second
        return best > second + DECISIVE


def split_merge(search: Search, effort: Effort) -> tuple[Selection, auto.Solution]:
    """Find too many groups, merge those that do not earn their place, and split what is left.

    Where no block model fits, evidence keeps rising with K; the eigenvalue gap then decides.
    """
    ties, best, width, misfit = search.ties, None, WIDTH, False
    may_anneal = True
    while True:
        steps = squares_steps(ties, width, effort)
        for ritz, last in worth_trying(ties, steps, width // 2):
            if misfit and not last:  # the gaps will decide, and they need converged values
                continue
            earlier_k = best.k if best else 0
            with progress.stage("choosing K"):
                best = _overshoot_and_prune(search, ritz, best, effort)
                if may_anneal and (best.k == 1 or best.faint):
                    may_anneal, best = False, _anneal(search, best, effort)
                if last and (ties.cheap or best.k == 1 or best.faint):
                    best = _step_up(search, ritz, best, effort)
                best = search.grow(best, width)
                misfit = best.k > 2 and _is_no_block_model(search, best, ritz)
            confirmed = best.crisp or (best.k == earlier_k and not best.faint)
            if best.k > 1 and confirmed and not misfit:
                break
        assert best is not None
        most = width - _SURPLUS if width < search.max_k else search.max_k
        if best.k <= most and best.model.could_hide_groups and not misfit:
            best = _look_inside(search, best, width, effort)
        selection, seen_enough = _by_gaps(best, ritz, search.max_k) if misfit else (None, False)
        if best.k <= most or (seen_enough and width > WIDTH):
            break
        width = block_width(2 * width - _SURPLUS)

    if selection:
        return _fit_selected(search, selection, ritz, effort)
    scores = search.scores_by_k(best)
    selection = Selection(best.k, "split-merge", scores, ritz.values, best.k == search.max_k > 1)
    return selection, auto.Solution(search.polish(best), ritz)


def eigengap(search: Search, effort: Effort) -> tuple[Selection, auto.Solution]:
    """The k of 2 or more with the largest λ_k / λ_(k+1); or 1, if those groups are chance."""
    return _fit_selected(search, *gap_selection(search.ties, search.max_k, effort), effort)


def _fit_selected(
    search: Search, selection: Selection, ritz: Ritz, effort: Effort
) -> tuple[Selection, auto.Solution]:
    solution = auto.fit_known_k(search, selection.k, effort, ritz=ritz)
    if search.has_structure(solution.fit):
        return selection, solution
    return replace(selection, k=1, scores={}), auto.Solution(search.one_group(), ritz)


def gap_selection(ties: Ties, max_k: int, effort: Effort) -> tuple[Selection, Ritz]:
    width = 2 * WIDTH
    while True:
        most = min(width - 1, max_k, max(2, ties.active.size // 4))
        for ritz, _ in worth_trying(ties, squares_steps(ties, width, effort), width // 2):
            selection = _largest_gap(ritz, most, max_k)
            wide = selection.scores.get(selection.k, 0) > auto.CLEAR_GAP
            if wide and ritz.iterations >= _SHOWS_CLEAR_GAPS:
                break
        seen_all = width > max_k or ritz.values.size < width
        if seen_all or selection.stands_out:
            return selection, ritz
        width *= 2


def cross_validation(search: Search, effort: Effort) -> tuple[Selection, auto.Solution]:
    """Fit each K with a tenth of the node pairs hidden, and score it on those pairs."""
    ties, width = search.ties, 0
    fits: dict[int, tuple[Fit, np.ndarray]] = {}  # each with its counts on the hidden pairs
    unsaved = replace(effort, checkpoint=Checkpoint())
    with progress.stage("choosing K"):
        training = Search(training_ties(ties, effort.seed), effort.seed, search.max_k)
        for k in range(1, search.max_k + 1):
            ties.job.view(training.ties.reweighting)
            if block_width(k) > width:
                width = block_width(2 * k)
                steps = squares_steps(training.ties, width, unsaved)
                ritz = converged(ties, steps, width // 2)
            fit = training.restart(
                training.refine(starts.spectral(training.ties, ritz, k, unsaved))
            )
            ties.job.view(ties.reweighting.or_none)
            fits[k] = fit, np.maximum(sweeps.tally(ties, fit.labels, fit.k) - fit.model.counts, 0)

            scores = {size: _held_out_score(*fits[size], fit.model.activity) for size in fits}
            chosen = min(size for size in fits if scores[size] > max(scores.values()) - DECISIVE)
            if k > chosen + max(_PATIENCE, chosen // 2):
                break
    gains = {size: score - scores[1] for size, score in scores.items()}
    capped = chosen == search.max_k > 1
    selection = Selection(chosen, "cross-validation", gains, ritz.values, capped)
    guess = describe(ties, fits[chosen][0].labels, chosen)
    return selection, auto.fit_known_k(search, chosen, effort, guess)


def _held_out_score(fit: Fit, hidden: np.ndarray, activity: Activity) -> float:
    model = fit.model.corrected(activity)
    due = model.expected * model.ratios * HELD_OUT / (1 - HELD_OUT)
    return float((xlogy(hidden, model.ratios) - due).sum() / 2)


RULES = {"split-merge": split_merge, "eigengap": eigengap, "cross-validation": cross_validation}


def _overshoot_and_prune(search: Search, ritz: Ritz, best: Fit | None, effort: Effort) -> Fit:
    most = min(ritz.values.size, search.max_k)
    k = min(max(signals(ritz), best.k if best else 0) + _SURPLUS, most)
    while True:
        first = starts.spectral(search.ties, ritz, k, effort)
        pruned = search.prune(search.refine(first, briefly=True), settled=False)
        if starts.may_lack_small_groups(pruned):
            pivoted = search.refine(starts.pivoted(search.ties, ritz, k, effort), briefly=True)
            pruned = search.best(pruned, search.prune(pivoted, settled=False))
        best = search.best(best, pruned)
        if pruned.k + _SURPLUS <= k or k == most:
            return best
        k = min(2 * k, most)


def _look_inside(search: Search, fit: Fit, width: int, effort: Effort) -> Fit:
    """Groups hidden in `fit`'s tie to themselves in the same layers as those do. So sum the layers
    with the weights that `fit` suggests, which shows far fainter groups than the squares."""
    inside, between = PlantedPartition.of(fit.model).rates
    operator = normalised_sum(search.ties, np.log(inside / between))
    steps = eigenpairs(search.ties, operator, width, effort, "inside-groups")
    ritz = deque(islice(steps, _LOOKS), maxlen=1).pop()
    with progress.stage("choosing K"):
        finer = _overshoot_and_prune(search, ritz, fit, effort)
        return fit if finer is fit or _is_no_block_model(search, finer, ritz) else finer


def _anneal(search: Search, best: Fit, effort: Effort) -> Fit:
    """Annealing needs only about the right number of groups."""
    if not degrees_hint_at_groups(search.ties):
        return best
    for k in sorted({min(count, search.max_k) for count in _ANNEALED}):
        annealed = search.refine(starts.annealed(search.ties, k, effort))
        best = search.best(best, search.prune(annealed))
        if best.k > 1 and not best.faint:
            break
    return best


def _step_up(search: Search, ritz: Ritz, best: Fit, effort: Effort) -> Fit:
    """Faint groups drown among too many, so also try just a few, softly, and from the sum."""
    search.soft = True
    best = _climb(search, ritz, search.prune(search.refine(best)), effort)
    if best.k > 1 and best.crisp:
        return best
    summed = sum_eigenpairs(search.ties, min(best.k + _SURPLUS, ritz.values.size), effort)
    return _climb(search, summed, best, effort)


def _climb(search: Search, ritz: Ritz, best: Fit, effort: Effort) -> Fit:
    k = max(best.k, 2)
    while k <= min(best.k + _PATIENCE, search.max_k, ritz.values.size):
        refined = search.refine(starts.spectral(search.ties, ritz, k, effort))
        best, k = search.best(best, search.prune(refined)), k + 1
    return best


def _is_no_block_model(search: Search, fit: Fit, ritz: Ritz) -> bool:
    return search.misfits(fit) or _cuts_a_continuum(search, fit, ritz)


def _cuts_a_continuum(search: Search, fit: Fit, ritz: Ritz) -> bool:
    """Whether fuzzy groups subdivide fewer that the spectrum shows clearly, as where nodes of a
    community also tie by nearness. Fine enough slices of that fit a block model well."""
    if search.is_plain(fit) or not is_assortative(fit):
        return False
    gaps = _largest_gap(ritz, fit.k, fit.k)
    # Lasting ties make any cut look sharp, so then it needs a gap of its own.
    sharp = fit.crisp and not (search.ties.persist and gaps.scores.get(fit.k, 0) < auto.CLEAR_GAP)
    return not sharp and gaps.k + _SURPLUS < fit.k and gaps.scores[gaps.k] > auto.CLEAR_GAP


def _by_gaps(fine: Fit, ritz: Ritz, max_k: int) -> tuple[Selection, bool]:
    """A choice among unions of `fine`'s groups, and whether more eigenvalues would leave it so.

    Several gaps of like size mark levels of a hierarchy. Modularity picks among them.
    """
    beyond = _largest_gap(ritz, min(fine.k + _SURPLUS, max_k), max_k)
    if beyond.k > fine.k and beyond.scores[beyond.k] > auto.CLEAR_GAP**2:
        return beyond, True
    gaps = _largest_gap(ritz, fine.k, max_k)
    if not is_assortative(fine):
        return gaps, gaps.stands_out
    modularities = modularity_by_k(fine)
    peak = max(modularities, key=modularities.__getitem__)
    seen_enough = gaps.stands_out or 2 * peak <= ritz.values.size
    scores = {
        k: modularities[k] for k, ratio in gaps.scores.items() if ratio**2 >= gaps.scores[gaps.k]
    }
    if len(scores) > 1:
        gaps = replace(
            gaps, k=max(scores, key=scores.__getitem__), rule="modularity", scores=scores
        )
    return gaps, seen_enough


def _largest_gap(ritz: Ritz, most: int, max_k: int) -> Selection:
    """The first eigenvalue reflects degrees alone, so the gap after it does not count."""
    values = ritz.values
    # Noise straddles 0, where ratios are wild: nothing below its size counts as smaller.
    floor = max(abs(values[-1]), 1e-6 * ritz.norm, 1e-30)
    ratios = np.maximum(values[:-1], floor) / np.maximum(values[1:], floor)
    scores = {k: float(ratios[k - 1]) for k in range(2, min(most, ratios.size) + 1)}
    k = max(scores, key=scores.__getitem__, default=1)
    return Selection(k, "eigengap", scores, values, k == max_k > 1)
