"""The Markov chain that a node's group follows: in each step it stays, or draws its group anew."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.special import betaln, gammaln, kl_div

from dmlsbm.sbm.settings import DECISIVE

_PSEUDO_MOVES = 16.0  # by which a step leans on the other steps
_RATES = 1e-7, 0.999


@dataclass(frozen=True, eq=False)
class Moves:
    """In step `steps[i]`, `counts[i]` of the `n` nodes went from `origins[i]` to `targets[i]`."""

    steps: np.ndarray
    origins: np.ndarray
    targets: np.ndarray
    counts: np.ndarray
    n_steps: int
    n: int
    k: int

    @classmethod
    def of(cls, paths: np.ndarray, n: int, k: int) -> Moves:
        steps, nodes = np.nonzero(paths[1:] != paths[:-1])
        ends = paths[steps, nodes], paths[steps + 1, nodes]
        return cls(steps, *ends, np.ones(steps.size), len(paths) - 1, n, k).renumbered(
            np.arange(k), k
        )

    def renumbered(self, numbers: np.ndarray, k: int) -> Moves:
        """Group a becomes `numbers[a]`; groups may merge."""
        origins, targets = numbers[self.origins], numbers[self.targets]
        moved, shape = origins != targets, (max(self.n_steps, 1), k, k)
        cells = np.ravel_multi_index((self.steps[moved], origins[moved], targets[moved]), shape)
        cells, where = np.unique(cells, return_inverse=True)
        steps, origins, targets = np.unravel_index(cells, shape)
        counts = np.bincount(where, self.counts[moved], cells.size).astype(np.int64)
        return replace(self, steps=steps, origins=origins, targets=targets, counts=counts, k=k)

    @cached_property
    def moved(self) -> np.ndarray:
        """How many nodes, in each step."""
        return np.bincount(self.steps, self.counts, self.n_steps).astype(float)

    def upheavals(self) -> np.ndarray:
        """The steps with over twice the usual moves, and more than chance gives; most first."""
        usual = np.median(self.moved) if self.n_steps > 2 else 0
        steps = np.flatnonzero(self.moved > max(2 * usual, usual + 5 * np.sqrt(usual + 1)))
        return steps[np.argsort(-self.moved[steps], kind="stable")]

    @cached_property
    def evidence(self) -> float:
        """The log-probability of these moves, with rates and destinations integrated out.

        Each of the two is either the same in all steps or not, whichever fits better.
        """
        if self.k == 1:
            return 0.0
        pooled = replace(self, steps=0 * self.steps, n_steps=1, n=self.n * self.n_steps)
        whether, where = [], []
        for moves in (self, pooled.renumbered(np.arange(self.k), self.k)):
            whether.append(betaln(moves.moved + 1, moves.n - moves.moved + 1).sum())
            rows = np.unique(moves.steps * self.k + moves.origins, return_inverse=True)[1]
            norms = gammaln(np.bincount(rows, moves.counts) + self.k - 1) - gammaln(self.k - 1)
            where.append(gammaln(moves.counts + 1).sum() - norms.sum())
        return float(max(whether) + max(where))


def steady_rates(rate: float, steps: np.ndarray) -> np.ndarray:
    """The chance of a redraw in steps of these lengths, if it is `rate` in a step of length 1."""
    return np.clip(1 - (1 - min(rate, _RATES[1])) ** steps, *_RATES)


def learn_redraws(counts: np.ndarray, shares: np.ndarray, steps: np.ndarray) -> np.ndarray:
    """[s, b]: the chance of drawing b anew, from each step's expected redraws and, last, nodes.

    Redraws are at a steady rate and go by the groups' `shares`, except where many say otherwise.
    """
    drawn, nodes = counts[:, :-1], counts[:, -1]
    totals = drawn.sum(axis=1)
    hazards = -np.log1p(-np.minimum(totals / np.maximum(nodes, 1), _RATES[1])) / steps
    typical = np.median(hazards[nodes > 0]) if nodes.any() else 0.0  # upheavals do not count
    rates = np.clip(_lean(totals, nodes, steady_rates(-np.expm1(-typical), steps)), *_RATES)
    destinations = _lean(drawn, totals[:, None], shares)
    return rates[:, None] * destinations / destinations.sum(axis=1, keepdims=True)


def _lean(observed: np.ndarray, trials: np.ndarray, prior: np.ndarray) -> np.ndarray:
    """Rates drawn towards the prior, but for those that pay for a rate of their own."""
    expected = trials * prior
    own = kl_div(observed, expected) > DECISIVE + np.log(observed.size)
    leaning = prior * (observed + _PSEUDO_MOVES) / (expected + _PSEUDO_MOVES)
    return np.where(own & (observed > expected), observed / np.maximum(trials, 1e-30), leaning)
