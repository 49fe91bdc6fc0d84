"""The split-merge search: it repairs a fit with K known, and chooses K when it is not."""

from dataclasses import replace
from functools import cached_property
from itertools import islice
from weakref import WeakKeyDictionary

import numpy as np

from dmlsbm.algorithms import splitting
from dmlsbm.algorithms.activity import Activity, degree_evidence
from dmlsbm.algorithms.merging import absorb_hubs, merge_fit, merge_path
from dmlsbm.algorithms.refine import Fit, describe, dissolve, refine_hard, refine_softly
from dmlsbm.algorithms.sweeps import Doubts
from dmlsbm.algorithms.ties import Ties

DECISIVE = 3.0  # a log Bayes factor: twenty to one
_MISFIT = 1.2  # variance over mean of nodes' ties to groups
_STRAYS = 0.1  # of the median group
_POLISHING_SWEEPS = 3
_ROUNDS, _RUNNERS_UP = 12, 3
_HARD_SWEEPS, _SOFT_SWEEPS, _COSTLY_SOFT_SWEEPS = 15, 40, 12


class Search:
    """Refines, compares, merges and splits the fits of one network."""

    def __init__(self, ties: Ties, seed: int, max_k: int) -> None:
        self.ties = ties
        self.rng = np.random.default_rng(seed)
        self.max_k = max_k
        self.soft = ties.cheap  # soft sweeps cost ten times what hard ones do
        self._sound: WeakKeyDictionary[Fit, bool] = WeakKeyDictionary()
        self._runners_up: dict[int, Fit] = {}

    def refine(self, fit: Fit, *, briefly: bool = False) -> Fit:
        if fit.k == 1:
            return fit
        self.ties.job.come_home_if_small()
        if self.soft:
            sweeps = _SOFT_SWEEPS if self.ties.cheap else _COSTLY_SOFT_SWEEPS
            return refine_softly(self.ties, fit, sweeps)
        return refine_hard(self.ties, fit, 2 if briefly else _HARD_SWEEPS)

    def is_clear(self, fit: Fit) -> bool:
        """Whether its nodes are sure enough that other starts are not worth their cost."""
        return fit.crisp if self.ties.cheap else not fit.faint

    def polish(self, fit: Fit) -> Fit:
        """A few soft sweeps for a fit that hard ones have left in some doubt."""
        if fit.crisp or fit.entropy:
            return fit
        polished = refine_softly(self.ties, fit, _POLISHING_SWEEPS)
        return polished if polished.k == fit.k else fit

    def score(self, fit: Fit, trust: float) -> float:
        """The log Bayes factor of `fit` against one group, or a lower bound on it.

        With `trust` below 1, each node has an activity in each layer.
        """
        model = fit.model
        if trust < 1:
            return model.evidence_at(trust) + fit.entropy
        degrees = self._degree_evidence
        if degrees is None and model.activity is Activity.NONE:
            return model.evidence + fit.entropy
        corrected = model.corrected(Activity.NODE).evidence + fit.entropy + min(degrees or 0, 0)
        if degrees is None or model.activity is not Activity.NONE:
            return corrected
        # A soft mixture can mimic any spread of degrees, so its entropy earns no credit here.
        return max(corrected, model.evidence - max(degrees, 0))

    def scores(self, fits: list[Fit]) -> np.ndarray:
        """Scores on one footing: the dispersion that the closest of the fits leaves."""
        trust = max(fit.model.trust for fit in fits)
        return np.array([self.score(fit, trust) for fit in fits])

    def best(self, *fits: Fit | None) -> Fit:
        """The best of `fits`; a later one must be decisively better."""
        known = [fit for fit in fits if fit is not None]
        if len(known) == 1:
            return known[0]
        scores = self.scores(known)
        return known[(scores > scores.max() - DECISIVE).argmax()]

    def merges(self, fit: Fit, steps: int | None = None) -> list[Fit]:
        """`fit` and its greedy merges, fewest groups first. Hubs are never left a group."""
        fit = absorb_hubs(fit)
        plain = (
            fit.k > 2 and fit.model.activity is Activity.NONE and self._degree_evidence is not None
        )
        # Where degrees vary, also try the order that ignores them, which undoes slices by degree.
        models = [fit.model, fit.model.corrected(Activity.NODE)] if plain else [fit.model]
        paths = [
            [
                merge_fit(fit, model.corrected(fit.model.activity), homes)
                for model, homes in islice(merge_path(first), None if steps is None else steps + 1)
            ]
            for first in models
        ]
        return [self.best(*options) for options in zip(*paths, strict=True)][::-1]

    def is_sound(self, fit: Fit) -> bool:
        """Whether every group earns its place."""
        if fit not in self._sound:
            merged = self.best(*self.merges(fit, steps=1))
            self._sound[fit] = merged.k == fit.k and self._without_strays(fit) is fit
        return self._sound[fit]

    def has_structure(self, fit: Fit) -> bool:
        """Whether these groups, or unions of them, fit better than chance."""
        if fit.k == 1:
            return False
        if self.scores([absorb_hubs(fit)])[0] > DECISIVE or self.best(*self.merges(fit)).k > 1:
            return True
        # Hard labels pay in full for nodes that are in doubt, and so undersell faint groups.
        return not fit.entropy and self.best(*self.merges(refine_softly(self.ties, fit, 1))).k > 1

    def one_group(self) -> Fit:
        return describe(self.ties, np.zeros(self.ties.n_nodes, np.uint8), 1)

    def scores_by_k(self, fit: Fit) -> dict[int, float]:
        """The scores of `fit` and its merges, and of the finer fits that lost to it."""
        fits = self.merges(fit) + [
            self._runners_up[k] for k in sorted(self._runners_up) if k > fit.k
        ]
        return {each.k: float(score) for each, score in zip(fits, self.scores(fits), strict=True)}

    def prune(self, fit: Fit, *, settled: bool = True) -> Fit:
        """Merge groups and refine, until all that are left earn their place."""
        while True:
            fits = self.merges(fit)
            merged = self.best(*fits)
            merged = self._without_strays(fit) if merged.k == fit.k else merged
            for finer in fits[merged.k : merged.k + _RUNNERS_UP]:
                bare = replace(finer, labels=finer.labels[:0], doubts=Doubts.none(finer.k))
                self._runners_up[finer.k] = self.best(self._runners_up.get(finer.k), bare)
            if merged.k == fit.k and (settled or self.soft):
                break
            fit, settled = self.refine(self.restart(merged)), True
        return fit

    def restart(self, fit: Fit) -> Fit:
        """`fit` with its activity chosen anew and its counts made whole."""
        counts = None if fit.entropy else fit.model.counts
        return describe(self.ties, fit.labels, fit.k, counts, fit.doubts)

    def grow(self, fit: Fit, enough: int) -> Fit:
        """Split groups, refine and prune, while the score rises and groups are not `enough`."""
        for _ in range(_ROUNDS):
            if fit.k >= enough:
                break
            labels, k = splitting.propose_splits(self.ties, fit, self.rng, self.max_k)
            if k == fit.k:
                break
            grown = self.prune(self.refine(describe(self.ties, labels, k)))
            if self.best(fit, grown) is fit:
                break
            fit = grown
        return fit

    def misfits(self, fit: Fit) -> bool:
        """Whether nodes of one group still differ in whom they tie to, as in most real networks."""
        return not self.is_plain(fit) and splitting.misfit(self.ties, fit, self.rng) > _MISFIT

    def is_plain(self, fit: Fit) -> bool:
        """Whether degrees are even and layers independent, as they seldom are but in a model."""
        return fit.model.activity is Activity.NONE and not self.ties.persist

    def _without_strays(self, fit: Fit) -> Fit:
        """A few strays from many groups can pass for one, since no single merge would suit them."""
        sizes = fit.model.sizes
        if sizes.min() > _STRAYS * np.median(sizes):
            return fit
        hard = self.restart(fit)
        dissolved = dissolve(self.ties, hard, int(hard.model.sizes.argmin()))
        return dissolved if self.best(dissolved, hard) is dissolved else fit

    @cached_property
    def _degree_evidence(self) -> float | None:
        return None if self.ties.roles_apart else degree_evidence(self.ties)
