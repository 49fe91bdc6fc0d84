"""The Markov chain that a node's group follows. moves[s, a, b] nodes go from a to b in step s."""

import numpy as np
from scipy.special import betaln, gammaln

_PSEUDO_MOVES = 8.0  # by which a step leans on the other steps, and a pair of groups on its step
_RATES = 1e-7, 0.999


def leaving(moves: np.ndarray) -> np.ndarray:
    """`moves` without the nodes that stayed."""
    return moves * (1 - np.eye(moves.shape[-1], dtype=int))


def shares_moved(moves: np.ndarray) -> np.ndarray:
    return leaving(moves).sum(axis=(1, 2)) / np.maximum(moves.sum(axis=(1, 2)), 1e-30)


def upheavals(moves: np.ndarray) -> np.ndarray:
    """The steps with over twice the usual moves, and more than chance gives; most first."""
    moved = leaving(moves).sum(axis=(1, 2))
    usual = np.median(moved) if moved.size > 2 else 0
    steps = np.flatnonzero(moved > max(2 * usual, usual + 5 * np.sqrt(usual + 1)))
    return steps[np.argsort(-moved[steps], kind="stable")]


def steady_rates(rate: float, steps: np.ndarray) -> np.ndarray:
    """The chance of moving in steps of these lengths, if it is `rate` in a step of length 1."""
    return np.clip(1 - (1 - min(rate, _RATES[1])) ** steps, *_RATES)


def even_transitions(rates: np.ndarray, k: int) -> np.ndarray:
    """[s, a, b] for nodes that leave at `rates`, to any other group alike."""
    rates = np.minimum(rates, 1 - 1 / k)[:, None, None]
    return np.where(np.eye(k), 1 - rates, rates / max(k - 1, 1))


def learn_transitions(moves: np.ndarray, steps: np.ndarray) -> np.ndarray:
    """[s, a, b] from expected moves: a steady rate, except where many moves say otherwise."""
    k, nodes, shares = moves.shape[1], moves.sum(axis=(1, 2)), shares_moved(moves)
    hazards = -np.log1p(-np.minimum(shares, _RATES[1])) / steps
    typical = np.median(hazards[nodes > 0]) if nodes.any() else 0.0  # upheavals do not count
    rates = _lean(shares * nodes, nodes, steady_rates(-np.expm1(-typical), steps))
    chances = _lean(moves, moves.sum(axis=2, keepdims=True), even_transitions(rates, k))
    return chances / chances.sum(axis=2, keepdims=True)


def move_evidence(moves: np.ndarray) -> float:
    """The log-probability of these moves, with rates and destinations integrated out.

    Each of the two is either the same in all steps or not, whichever fits better.
    """
    k = moves.shape[1]
    if k == 1:
        return 0.0
    whether, where = [], []
    for table in (moves, moves.sum(axis=0, keepdims=True)):
        left = leaving(table)
        moved, nodes = left.sum(axis=(1, 2)), table.sum(axis=(1, 2))
        whether.append(betaln(moved + 1, nodes - moved + 1).sum())
        norms = gammaln(left.sum(axis=2) + k - 1) - gammaln(k - 1)
        where.append(gammaln(left + 1).sum() - norms.sum())
    return float(max(whether) + max(where))


def _lean(seen: np.ndarray, trials: np.ndarray, prior: np.ndarray) -> np.ndarray:
    return prior * (seen + _PSEUDO_MOVES) / (trials * prior + _PSEUDO_MOVES)
