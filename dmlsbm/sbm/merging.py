"""Merging groups, from the table of counts alone: no pass over the network is needed."""

from collections.abc import Iterator

import numpy as np
import scipy.sparse as sp

from dmlsbm.compiler import kernel
from dmlsbm.sbm.likelihood import Arrays
from dmlsbm.sbm.model import Model

_ALL_PAIRS = 2**24  # the pairs of groups times the cells, up to which every pair is a candidate
_NEAREST = 4  # otherwise, so many cells of each group lead to its candidates
_ALL_COSINES = 2**22  # the groups times the cells, up to which all cells are compared
_FEW = 64  # groups, up to which one merge can move the background
_MANY = 256  # groups, beyond which a round merges a larger share of them

Merge = tuple[np.ndarray, Model]  # each group's new number, and the result


def merge_while_better(model: Model, fewest: int = 1) -> Merge:
    """Merge many pairs a round, for as long as the objective rises."""
    numbers = np.arange(model.k)
    while model.k > fewest and (key := (model.rule, model.prior)) not in model.counts.fully_merged:
        pairs, gains = ranked_pairs(model)
        # The gains hold the background fixed. One merge among few groups can move it, so there the
        # best pair is tried even if it seems to lose.
        count = max(np.count_nonzero(gains > 0), int(model.k <= _FEW))
        trials = _halvings(model, pairs[:count], model.k - fewest)
        step = next((trial for trial in trials if trial[1].evidence > model.evidence), None)
        if step is None:
            model.counts.fully_merged.add(key)
            break
        numbers, model = step[0][numbers], step[1]
    return numbers, model


def merge_down(model: Model, k: int) -> Merge:
    """Merge until `k` groups are left, losing as little as possible."""
    numbers = np.arange(model.k)
    while model.k > k:
        step = merge_some(model, model.k - k)
        numbers, model = step[0][numbers], step[1]
    return numbers, model


def merge_some(model: Model, most: int) -> Merge:
    """One round of the best merges."""
    pairs, _ = ranked_pairs(model)
    return merged(model, pairs[next_round(pairs, model.k, most)])


def ranked_pairs(model: Model, parents: np.ndarray | None = None) -> tuple[np.ndarray, np.ndarray]:
    """Candidate pairs, the smaller group first, by what merging them gains. With `parents`, a
    number for each group, only those that have the same."""
    sizes, cells = model.counts.sizes, model.design.table.both_ways()
    parents = np.zeros(model.k, int) if parents is None else parents
    if model.k**2 * cells[0].size <= _ALL_PAIRS:
        pairs = np.column_stack(np.triu_indices(model.k, 1))
    else:
        pairs = _similar_pairs(model, cells, parents)
    pairs = pairs[parents[pairs[:, 0]] == parents[pairs[:, 1]]]
    pairs = np.where((sizes[pairs[:, :1]] > sizes[pairs[:, 1:]]), pairs[:, ::-1], pairs)
    gains = model.merge_gains(pairs, cells)
    order = np.argsort(-gains, kind="stable")
    return pairs[order], gains[order]


def next_round(pairs: np.ndarray, k: int, most: int) -> np.ndarray:
    """The place of the first pair; or of several, if too small a part of all to interact."""
    return _compatible(pairs, k, min(most, 1 + k // 16 + max(k - _MANY, 0) // 4))


def merged(model: Model, pairs: np.ndarray) -> Merge:
    """The first group of each pair goes into the second."""
    homes = np.arange(model.k)
    homes[pairs[:, 0]] = pairs[:, 1]
    numbers = (np.cumsum(homes == np.arange(model.k)) - 1)[homes]
    return numbers, model.of(model.counts.merged(numbers, model.k - len(pairs)), model.prior)


def _halvings(model: Model, pairs: np.ndarray, most: int) -> Iterator[Merge]:
    """The first `most` merges that can be made at once; then the first half of those, and so on."""
    pairs = pairs[_compatible(pairs, model.k, most)]
    while pairs.size:
        yield merged(model, pairs)
        pairs = pairs[: len(pairs) // 2]


def _similar_pairs(model: Model, cells: Arrays, parents: np.ndarray) -> np.ndarray:
    """Groups that share a heavy cell, or whose cells point the same way."""
    groups, partners, channels, weights = cells
    k, width = model.k, np.int64(model.design.table.transposes.size)
    ptr = np.searchsorted(groups, np.arange(k + 1, dtype=np.uint32))
    heights = weights / np.sqrt(model.counts.volumes + 1e-30)[partners]
    heavy = _heaviest(ptr, heights, _NEAREST)
    used, exact = np.arange(heights.size), k * heights.size <= _ALL_COSINES
    if not exact:  # among many cells of like height, chance decides which are the heaviest
        tops = np.zeros(k)
        np.maximum.at(tops, groups[heavy], heights[heavy])
        used = np.union1d(heavy, np.flatnonzero(heights > tops[groups] / 2))
    lengths = np.sqrt(np.bincount(groups, heights**2, k) + 1e-30)
    places = partners[used] * width + channels[used], groups[used]
    leaders = by_cell = sp.csr_array((heights[used] / lengths[groups[used]], places))
    if not exact:
        kept = _heaviest(by_cell.indptr.astype(np.int64), by_cell.data, _NEAREST)
        places = by_cell.tocoo().row[kept], by_cell.indices[kept]
        leaders = sp.csr_array((by_cell.data[kept], places), by_cell.shape)
    similar = sp.csr_array(by_cell.T @ leaders)
    similar.sort_indices()
    best = _heaviest(similar.indptr.astype(np.int64), similar.data, _NEAREST)
    firsts = np.concatenate([similar.tocoo().row[best], groups[heavy], np.arange(k)])
    # The largest group is a candidate for all, so that even groups without edges have one.
    by_size, largest = np.argsort(model.counts.sizes, kind="stable"), np.zeros(k, int)
    largest[parents[by_size]] = by_size
    seconds = np.concatenate([similar.indices[best], partners[heavy], largest[parents]])
    keys = np.unique(np.minimum(firsts, seconds) * k + np.maximum(firsts, seconds))
    return np.column_stack(np.divmod(keys[keys // k != keys % k], k))


@kernel
def _heaviest(ptr: np.ndarray, values: np.ndarray, count: int) -> np.ndarray:
    """The places of the `count` largest positive values of each row."""
    places = np.full((ptr.size - 1, count), -1)
    for row in range(ptr.size - 1):
        best, least = places[row], 0.0
        for place in range(ptr[row], ptr[row + 1]):
            if values[place] > least:
                at = count - 1
                while at and (best[at - 1] < 0 or values[best[at - 1]] < values[place]):
                    best[at] = best[at - 1]
                    at -= 1
                best[at] = place
                least = values[best[-1]] if best[-1] >= 0 else 0.0
    return places.ravel()[places.ravel() >= 0]


@kernel
def _compatible(pairs: np.ndarray, k: int, most: int) -> np.ndarray:
    """The places of the first pairs in which no group is given to another twice, or both given and
    added to."""
    gone, grown = np.zeros(k, np.bool_), np.zeros(k, np.bool_)
    places, count = np.empty(most, np.int64), 0
    for pair in range(len(pairs)):
        source, target = pairs[pair, 0], pairs[pair, 1]
        if count < most and not (gone[source] or gone[target] or grown[source]):
            gone[source] = grown[target] = True
            places[count] = pair
            count += 1
    return places[:count]
