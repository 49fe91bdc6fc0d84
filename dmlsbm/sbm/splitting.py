"""Proposing a split of every group at once, from a sample of its members' edges.

Two halves can differ in which groups they connect to, in which layers they have their edges, or
only in connecting among themselves.
"""

from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from dmlsbm.engine.samples import Adjacency, sample_rows
from dmlsbm.engine.threads import thread_ranges
from dmlsbm.labels import members_of
from dmlsbm.sbm import halving, settings
from dmlsbm.sbm.degrees import Correction, timing_factors
from dmlsbm.sbm.halving import Members
from dmlsbm.sbm.partition import Partition, Problem

# Sampled from a group for their profiles, whichever is more. The rest follow in sweeps.
_MEMBERS, _GROUP_ENTRIES = 500, 2**16
_PROFILE_ENTRIES = 2**19  # in all, or an eighth of the network's if that is more
_STEPS_AN_ENTRY = 30  # what halving costs, against reading the entries once


class Splits(NamedTuple):
    gains: np.ndarray  # for each group: about what its split adds to the objective
    leavers: np.ndarray  # the nodes that would start the new groups


def propose_splits(problem: Problem, partition: Partition) -> Splits:
    """For each group, the best of the kinds of split."""
    options: list[Splits] = []
    for kind in KINDS:
        options += kind(problem, partition)
        gain = options[0].gains[options[0].gains > 0].sum()
        if gain > settings.SLIGHT * partition.evidence > 0 and not problem.is_small:
            break  # there will be another round, and the next kind costs more
    best = np.argmax([option.gains for option in options], axis=0)
    leavers = [
        each.leavers[best[partition.labels[each.leavers]] == at] for at, each in enumerate(options)
    ]
    return Splits(np.max([option.gains for option in options], axis=0), np.concatenate(leavers))


def split_by_profile(problem: Problem, partition: Partition) -> Iterator[Splits]:
    """Halves that differ in how many edges they have to each group. Where the degree correction
    makes that blind to the layers that they have their edges in, also halves that differ in those.
    """
    view, labels = problem.view, partition.labels
    entries = partition.model.counts.volumes * view.entries / view.totals.sum() + 1e-30
    chances = np.minimum(np.maximum(_MEMBERS / partition.sizes, _GROUP_ENTRIES / entries), 1)
    room = max(_PROFILE_ENTRIES, min(view.entries // 8, problem.sampled_entries // 4))
    chances *= min(room / (chances @ entries), 1)
    nodes = view.sample_nodes(chances[view.of_active(labels)], problem.seed())
    edges, members = sample_rows(view, nodes), _members(problem, partition, nodes)

    correction, shared = partition.model.prior[:2]
    bins, corrected = view.degree_statistics.bins, correction is not Correction.NONE
    by_layer, slots = (
        correction is Correction.NODE_AND_LAYER,
        bins % view.slices if shared else bins,
    )
    strata = np.arange(slots.max() + 1) * (by_layer and not shared)
    terms = labels.astype(np.uint32), slots, strata, np.ones(labels.size, np.float32), corrected
    yield _halved(partition, halving.halve_by_profile, edges, members, *terms)
    if by_layer:
        factors = timing_factors(view.degrees, problem.degrees.concentration).astype(np.float32)
        terms = np.zeros(labels.size, np.uint32), bins, np.zeros(bins[-1] + 1, int), factors, True
        yield _halved(partition, halving.halve_by_profile, edges, members, *terms)


def split_by_inner_edges(problem: Problem, partition: Partition) -> Iterator[Splits]:
    """Halves that differ only in the edges inside the group, in either sense in each layer."""
    view, labels, table = problem.view, partition.labels, partition.model.design.table
    inside = table.weights[table.groups == table.partners].sum() / table.weights.sum()
    room = min(problem.sampled_entries, max(settings.SAMPLED_DEGREE * problem.n, _PROFILE_ENTRIES))
    chance = room / max(inside * view.entries, 1)
    edges = sample_rows(view, view.active, inside=labels, chance=chance, seed=problem.seed())
    members, places = _members(problem, partition, view.active), np.zeros(labels.size, np.uint32)
    places[members.nodes] = np.arange(problem.n) - members.ptr[:-1].repeat(np.diff(members.ptr))
    bins = view.degree_statistics.bins
    gains, leavers = _halved(partition, halving.halve_by_inner_edges, edges, members, places, bins)
    yield Splits(gains - partition.model.split_prices(), leavers)


KINDS = [split_by_profile, split_by_inner_edges]


def _members(problem: Problem, partition: Partition, nodes: np.ndarray) -> Members:
    ptr, places = members_of(partition.labels[nodes], partition.k)
    noise = problem.rng.random(nodes.size, np.float32) - np.float32(0.5)
    return Members(ptr, nodes[places], noise)


def _halved(
    partition: Partition,
    halve: Callable[..., None],
    edges: Adjacency,
    members: Members,
    *terms: object,
) -> Splits:
    """The gains are scaled from the sample to the whole group."""
    gains, leaving = np.empty(partition.k), np.empty(members.nodes.size, bool)
    sizes, counts = partition.sizes, np.diff(members.ptr)
    costs = partition.model.counts.volumes * counts / sizes + 1e-30
    costs *= _STEPS_AN_ENTRY * edges.weights.size / costs.sum()
    thread_ranges(partial(halve, edges, members, *terms, gains, leaving), costs)
    gains = (gains - np.log(sizes.mean())) * sizes / np.maximum(counts, 1)
    return Splits(gains, members.nodes[leaving])
