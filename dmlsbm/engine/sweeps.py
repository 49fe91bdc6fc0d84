"""Updating labels: every node chooses a group at once, by the labels of its neighbours."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from dmlsbm.engine.executor import Handle
from dmlsbm.engine.view import View, flags_of
from dmlsbm.kernels import sweeps
from dmlsbm.kernels.lanes import aligned_zeros, lane_table, padded
from dmlsbm.kernels.layout import Block
from dmlsbm.labels import compact

DENSE_GROUPS = 128  # up to this many, every group is a candidate for every node
_NO_FACTORS = np.empty(0, np.float32)


@dataclass(frozen=True, eq=False)
class Scores:
    """Node i's score for group a is `offsets[a]`, plus a term for each of its edges.

    An edge of weight w in channel c to a node of group b adds

        w * (vote(slots[c], b, a) + per_edge[c, a] + factors[i] * timing[c, a]).

    `votes` lists those that are not 0. Above `DENSE_GROUPS`, a node considers only its own group
    and those that its edges vote for, so that the cost does not grow with the number of groups.
    """

    slots: np.ndarray
    votes: tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]  # slot, b, a and the vote
    offsets: np.ndarray
    per_edge: np.ndarray  # one row may stand for all channels
    timing: np.ndarray | None = None  # needs a row of `per_edge` for each channel
    staying: np.ndarray | None = None  # added for a node's own group; with few groups only

    @property
    def k(self) -> int:
        return self.offsets.size

    def __mul__(self, factor: float) -> Scores:
        slots, neighbours, candidates, values = self.votes
        timing = None if self.timing is None else self.timing * factor
        votes = slots, neighbours, candidates, values * factor
        staying = None if self.staying is None else self.staying * factor
        offsets, per_edge = self.offsets * factor, self.per_edge * factor
        return Scores(self.slots, votes, offsets, per_edge, timing, staying)


class Sweep(NamedTuple):
    labels: np.ndarray
    uncertainty: np.ndarray  # for each node that was asked, 1 less its largest probability


def update_labels(
    view: View,
    labels: np.ndarray,
    scores: Scores,
    wanted: np.ndarray,
    factors: Handle = None,
    seed: int = 0,
) -> Sweep:
    """Give each `wanted` node its best group; with a `seed` above 0, one drawn by its posterior."""
    parts = _sweep(view, labels, scores, wanted, factors, seed, posterior=False)
    return Sweep(*map(np.concatenate, zip(*parts, strict=True)))


def posterior(
    view: View, labels: np.ndarray, scores: Scores, wanted: np.ndarray, factors: Handle = None
) -> sp.csr_array:
    """Nodes x groups: the `wanted` nodes' probabilities, less negligible ones. The others keep
    their label with probability 1."""
    parts = _sweep(view, labels, scores, wanted, factors, 0, posterior=True)
    best, counts, groups, values = map(np.concatenate, zip(*parts, strict=True))
    sure = (counts == 0) & (best < scores.k)
    sizes = counts + sure
    from_best = np.repeat(sure, sizes)
    columns, data = np.empty(from_best.size, np.int32), np.ones(from_best.size, np.float32)
    columns[from_best], columns[~from_best], data[~from_best] = best[sure], groups, values
    return sp.csr_array((data, columns, np.append(0, np.cumsum(sizes))), (labels.size, scores.k))


def has_labelled_neighbour(view: View, labels: np.ndarray, k: int) -> np.ndarray:
    """Which nodes are in no group, but have an edge to a node that is in one."""
    return np.concatenate(view.map("reach", _reach, view.send(compact(labels, k)), view.scales, k))


def best_moves(
    view: View, labels: np.ndarray, votes: np.ndarray, offsets: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each node's best group and what moving there gains, by votes[c, b, a] and offsets[own, a]."""
    view.job.localise()
    k, none = votes.shape[2], lane_table(np.empty((0, 0)))
    slots, padding = np.arange(len(votes)), [(0, 1), (0, 0)]
    terms = sweeps.Terms(view.scales, slots, lane_table(np.pad(offsets, padding)), none, none)
    args = view.send(compact(labels, k)), terms, lane_table(np.pad(votes, [(0, 0), *padding]))
    best, gains = zip(*view.map("sweep", _best_moves, *args), strict=True)
    return np.concatenate(best), np.concatenate(gains)


def dense_form(view: View, scores: Scores) -> tuple[sweeps.Terms, np.ndarray]:
    """The scores as the dense kernel takes them, with `per_edge` inside the votes if it can be."""
    k, (slots, neighbours, candidates, values) = scores.k, scores.votes
    votes, per_edge = aligned_zeros(scores.slots.max() + 1, k + 1, padded(k)), scores.per_edge
    votes[slots, neighbours, candidates] = values
    if scores.timing is None and len(per_edge) in (1, len(votes)):
        votes[:, :k, :k] += per_edge[:, None].astype(np.float32)
        per_edge = per_edge[:0]
    return _terms(view, scores, per_edge), votes


def _sparse_form(view: View, scores: Scores) -> tuple[sweeps.Terms, tuple[np.ndarray, ...]]:
    k, (slots, neighbours, candidates, values) = scores.k, scores.votes
    places = slots.astype(np.int64) * (k + 1) + neighbours, candidates
    votes = sp.csr_array((values, places), ((scores.slots.max() + 1) * (k + 1), k))
    arrays = (
        votes.indptr.astype(np.uint32),
        votes.indices.astype(np.uint32),
        votes.data.astype("f4"),
    )
    return _terms(view, scores, scores.per_edge), arrays


def _terms(view: View, scores: Scores, per_edge: np.ndarray) -> sweeps.Terms:
    timing = per_edge[:0] if scores.timing is None else scores.timing
    offsets = scores.offsets[None]
    if scores.staying is not None:
        offsets = offsets + np.eye(scores.k + 1, scores.k) * scores.staying
    tables = map(lane_table, (offsets, per_edge, timing))
    return sweeps.Terms(view.scales, scores.slots.astype(np.int64), *tables)


def _sweep(
    view: View,
    labels: np.ndarray,
    scores: Scores,
    wanted: np.ndarray,
    factors: Handle,
    seed: int,
    posterior: bool,
) -> list[tuple[np.ndarray, ...]]:
    view.job.localise()
    k = scores.k
    form = (dense_form if k <= DENSE_GROUPS else _sparse_form)(view, scores)
    inputs = view.send((np.packbits(wanted), compact(labels, k), *form))
    factors = _NO_FACTORS if scores.timing is None else factors
    return view.map("sweep", _choose, inputs, factors, k, seed, posterior)


def _choose(
    block: Block, inputs: tuple[Any, ...], factors: np.ndarray, k: int, seed: int, posterior: bool
) -> tuple[np.ndarray, ...]:
    (bits, labels, terms, votes), size = inputs, block.stop - block.start
    wanted, room = flags_of(block, bits), posterior * size * min(k, sweeps.MOST_ALTERNATIVES)
    out = sweeps.Choices(
        labels[block.start : block.stop].copy(),
        np.zeros(size, np.float32),
        np.zeros(posterior * (size + 1), np.int64),
        np.empty(room, np.uint32),
        np.empty(room, np.float32),
    )
    if wanted.any() and k <= DENSE_GROUPS:
        scores = sweeps.score_densely(block, wanted, labels, factors, terms, votes)
        sweeps.choose_densely(scores, wanted, k, seed, block.start, out)
    elif wanted.any():
        sweeps.choose_sparsely(block, wanted, labels, factors, terms, votes, k, seed, out)
    if not posterior:
        return out[:2]
    kept = (array[: out.ptr[-1]].copy() for array in (out.groups, out.probabilities))
    return out.labels, np.diff(out.ptr).astype(np.uint8), *kept


def _reach(block: Block, labels: np.ndarray, scales: np.ndarray, k: int) -> np.ndarray:
    wanted = labels[block.start : block.stop] == k
    return sweeps.has_labelled_neighbour(block, wanted, labels, scales, k)


def _best_moves(
    block: Block, labels: np.ndarray, terms: sweeps.Terms, votes: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    k, own = votes.shape[1] - 1, labels[block.start : block.stop]
    everyone = np.ones(own.size, bool)
    scores = sweeps.score_densely(block, everyone, labels, _NO_FACTORS, terms, votes)[:, :k]
    staying = scores[np.arange(own.size), np.minimum(own, k - 1)]
    return scores.argmax(axis=1).astype(labels.dtype), scores.max(axis=1) - staying
