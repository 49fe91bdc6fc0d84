"""The tree of groups: coarser levels by merging the answer's groups, and finer ones inside them."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp
from scipy.sparse.csgraph import connected_components

from dmlsbm.labels import numbers_by_size
from dmlsbm.sbm import merging
from dmlsbm.sbm.counts import BlockCounts, Prior
from dmlsbm.sbm.model import Model
from dmlsbm.sbm.partition import Partition, Problem


class Groups(NamedTuple):
    """All that merging needs of a model."""

    family: type[Model]
    counts: BlockCounts
    prior: Prior

    @classmethod
    def of(cls, model: Model) -> Groups:
        return cls(type(model), replace(model.counts), model.prior)  # without its cached tables

    def merges(self, parents: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The best merges in order, until each parent has one group; and what each loses."""
        model, members = self.family.of(self.counts, self.prior), np.arange(self.counts.k)
        merges, losses, fewest = [np.empty((0, 2), int)], [np.empty(0)], parents.max() + 1
        while model.k > fewest:
            pairs, gains = merging.ranked_pairs(model, parents[members])
            chosen = merging.next_round(pairs, model.k, model.k - fewest)
            merges.append(members[pairs[chosen]])
            losses.append(-gains[chosen])
            members = np.delete(members, pairs[chosen, 0])
            model = merging.merged(model, pairs[chosen])[1]
        return np.concatenate(merges), np.concatenate(losses)


class Merges(NamedTuple):
    pairs: np.ndarray  # of leaves, in order: the first one's group joins the second's
    losses: np.ndarray
    finest: int  # the most groups that a level has; leaves beyond that are mere fragments


@dataclass(frozen=True, eq=False)
class Tree:
    """The merges are found from the tables of counts, when they are first needed."""

    answer: Groups
    leaves: np.ndarray  # of each node; one that is in no group has the number after the last
    parents: np.ndarray  # of each leaf, among the answer's groups; ascending
    finer: Groups | None  # the leaves, unless they are the answer's groups

    @classmethod
    def of(cls, problem: Problem, answer: Partition, blocks: Partition | None) -> Tree:
        """The block model's groups, if it has more, are cut along the answer's to make leaves."""
        if blocks is None or not 1 < answer.k < blocks.k:
            return cls(Groups.of(answer.model), answer.labels, np.arange(answer.k), None)
        view = problem.view
        keys = view.of_active(answer.labels.astype(np.int64) * blocks.k + blocks.labels)
        keys, labels = np.unique(keys, return_inverse=True)
        leaves = replace(problem, family=Model).partition(view.of_all_nodes(labels), keys.size)
        return cls(
            Groups.of(answer.model), leaves.labels, keys // blocks.k, Groups.of(leaves.model)
        )

    @cached_property
    def merges(self) -> Merges:
        k, finest = self.answer.counts.k, self.parents.size
        pairs, losses = self.answer.merges(np.zeros(k, int))
        if self.finer:
            inner, inner_losses = self.finer.merges(self.parents)
            finest -= int(np.argmax(np.append(inner_losses, 1) > 0))
            survivors = np.delete(np.arange(self.parents.size), inner[:, 0])  # by parent
            pairs, losses = np.vstack([inner, survivors[pairs]]), np.append(inner_losses, losses)
        return Merges(pairs, losses, finest)

    def groups(self, k: int) -> np.ndarray:
        """Each leaf's group at the level with `k`."""
        count = self.parents.size
        pairs = self.merges.pairs[: count - k]
        graph = sp.coo_array((np.ones(len(pairs)), tuple(pairs.T)), (count, count))
        return connected_components(graph, directed=False)[1]

    def cut(self, k: int) -> np.ndarray:
        """Each node's group at that level, numbered by size; -1 for a node that is in none."""
        labels = np.append(self.groups(k), -1)[self.leaves]
        return np.append(numbers_by_size(labels[labels >= 0], k), -1)[labels]

    @cached_property
    def levels(self) -> list[int]:
        """The answer's number of groups, the finest, and one in each octave: that whose next merge
        loses most, against the merge that made it."""
        _, losses, finest = self.merges
        losses = np.log(np.maximum(losses[::-1], 1))  # [k - 2]: in going from k groups to k - 1
        chosen = {k.bit_length(): k for k in (finest, self.answer.counts.k)}
        for octave in range(2, finest.bit_length()):
            ks = np.arange(2 ** (octave - 1), 2**octave)
            chosen.setdefault(octave, int(ks[np.argmax(losses[ks - 2] - losses[ks - 1])]))
        return sorted({finest, *chosen.values()})
