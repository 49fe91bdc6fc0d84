"""Networks drawn from a multilayer block model, block by block."""

from dataclasses import dataclass
from functools import partial
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from dmlsbm.blocks.contents import BLOCK_ENTRIES, MAX_NODES, Blocks, Contents, cut_nodes
from dmlsbm.blocks.convert import from_entries
from dmlsbm.errors import InputError
from dmlsbm.kernels import drawing, packing
from dmlsbm.kernels.layout import Block

_MOST_BLOCK_ENTRIES = 4 * BLOCK_ENTRIES
_FEW_BLOCKS = 128  # tiles grow as the square of the blocks, so large networks get larger blocks


@dataclass(frozen=True, eq=False)
class _Model:
    """All that a worker needs to draw any block."""

    groups: np.ndarray  # 1 x n, or L x n where nodes move
    connectivity: np.ndarray
    activity: np.ndarray | None
    directed: bool
    bounds: np.ndarray
    seeds: np.ndarray  # one a layer


# Sorted once in each process, for all blocks, and not sent with the model.
_CELLS: WeakKeyDictionary[_Model, list[drawing.Cells]] = WeakKeyDictionary()


def plant(
    sizes: Any,
    connectivity: Any,
    activity: Any = None,
    directed: bool = False,
    shuffle: bool = True,
    random_state: Any = None,
    drift: Any = None,
) -> tuple[Contents, np.ndarray]:
    """A network whose blocks are drawn when needed, and each node's group."""
    sizes, connectivity = _checked_model(sizes, connectivity, directed)
    rng = np.random.default_rng(random_state)
    truth = np.repeat(np.arange(sizes.size), sizes)
    if shuffle:
        rng.shuffle(truth)
    activity = None if activity is None else _unit_mean_activity(activity, truth)
    if drift is not None:
        truth = _drifting(truth, _checked_drift(drift, len(connectivity) - 1), rng)
    return _lazy_contents(np.atleast_2d(truth), connectivity, activity, directed, rng), truth


def _drifting(first: np.ndarray, chances: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Each layer's groups. A node that redraws takes the first group of a random node."""
    groups = np.tile(first.astype(np.min_scalar_type(-first.max() - 1)), (chances.size + 1, 1))
    for layer, chance in enumerate(chances, 1):
        redrawn = np.flatnonzero(rng.random(first.size) < chance)
        groups[layer] = groups[layer - 1]
        groups[layer, redrawn] = rng.choice(first, redrawn.size)
    return groups


def _lazy_contents(
    groups: np.ndarray,
    connectivity: np.ndarray,
    activity: np.ndarray | None,
    directed: bool,
    rng: np.random.Generator,
) -> Contents:
    n_layers, k, _ = connectivity.shape
    n_nodes = groups.shape[1]
    total = connectivity.sum(axis=0)
    degrees = (total + total.T if directed else total) @ np.bincount(groups[0], minlength=k)
    expected = degrees[groups[0]] * (1 if activity is None else activity)
    before = np.concatenate([[0], np.cumsum(expected)])
    # Each pair of blocks visits every entry of `connectivity`, so many groups get few blocks.
    size = max(before[-1] / _FEW_BLOCKS, np.sqrt(before[-1] * connectivity.size) / 2)
    block_entries = int(np.clip(size, BLOCK_ENTRIES // 4, _MOST_BLOCK_ENTRIES))
    bounds = cut_nodes(np.arange(n_nodes + 1), before, block_entries)
    entries = np.diff(before[bounds]).astype(np.int64)
    seeds = rng.integers(2**63, size=len(connectivity))
    compact = groups.astype(np.min_scalar_type(k))
    model = _Model(compact, connectivity, activity, directed, bounds, seeds)
    recipes = [partial(draw_block, model, number, size) for number, size in enumerate(entries)]
    blocks = Blocks(recipes, bounds, entries, n_layers, directed)
    return Contents(blocks, np.arange(n_nodes), list(range(n_layers)))


def draw_block(model: _Model, number: int, room: int) -> Block:
    """Draw one block, in arrays that first have about `room` entries."""
    room += room // 8 + 1024
    rows, columns = np.empty(room, np.uint32), np.empty(room, np.uint32)
    ends, all_cells = [0], _all_cells(model)
    for layer, (seed, probabilities) in enumerate(
        zip(model.seeds, model.connectivity, strict=True)
    ):
        cells = all_cells[layer % len(all_cells)]
        for incoming in (False, True) if model.directed else (False,):
            settings = number, model.directed, incoming
            ends.append(
                drawing.draw_edges(seed, probabilities, cells, *settings, rows, columns, ends[-1])
            )
    if ends[-1] >= room:
        return draw_block(model, number, ends[-1])
    channels = np.repeat(np.arange(len(ends) - 1, dtype=np.uint32), np.diff(ends))
    start, stop = model.bounds[number : number + 2]
    return from_entries(start, stop, channels, rows[: ends[-1]], columns[: ends[-1]])


def _all_cells(model: _Model) -> list[drawing.Cells]:
    if model not in _CELLS:
        even = np.arange(model.groups.shape[1] + 1.0)
        _CELLS[model] = [_cells(model, groups, even) for groups in model.groups]
    return _CELLS[model]


def _cells(model: _Model, groups: np.ndarray, even: np.ndarray) -> drawing.Cells:
    k, n_ranges = model.connectivity.shape[1], model.bounds.size - 1
    first_cells = np.repeat(np.arange(n_ranges, dtype=np.uint32) * k, np.diff(model.bounds))
    members, starts = packing.bucket_order(first_cells + groups, n_ranges * k)
    if model.activity is None:
        return drawing.Cells(members, starts, even, members[:0])
    reach = np.concatenate([[0], np.cumsum(model.activity[members])])
    return drawing.Cells(members, starts, reach, drawing.guide_table(starts, reach))


def _checked_model(sizes: Any, connectivity: Any, directed: bool) -> tuple[np.ndarray, np.ndarray]:
    sizes, connectivity = np.asarray(sizes), np.array(connectivity, float, order="C", ndmin=3)
    if sizes.ndim != 1 or not sizes.size or (sizes < 1).any() or (sizes % 1).any():
        raise InputError(f"sizes must list each group's number of nodes, 1 or more; got {sizes}.")
    if sizes.sum() > MAX_NODES:
        raise InputError(f"A network has at most {MAX_NODES:,} nodes; sizes add up to more.")
    k = sizes.size
    if connectivity.shape[1:] != (k, k) or not connectivity.size:
        raise InputError(
            f"connectivity has shape {connectivity.shape}; {k} groups need L x {k} x {k}."
        )
    if not ((connectivity >= 0) & (connectivity <= 1)).all():
        raise InputError(
            f"connectivity holds probabilities, but runs from {connectivity.min():g} to "
            f"{connectivity.max():g}. Scale it to lie between 0 and 1."
        )
    if not directed and not np.allclose(connectivity, connectivity.mT, rtol=1e-9, atol=0):
        raise InputError("connectivity is not symmetric. Make it so, or pass directed=True.")
    return sizes.astype(np.int64), connectivity


def _checked_drift(drift: Any, steps: int) -> np.ndarray:
    chances = np.asarray(drift)
    if (
        chances.shape not in ((), (steps,))
        or chances.dtype.kind not in "iuf"
        or not ((chances >= 0) & (chances <= 1)).all()
    ):
        raise InputError(
            f"drift must be a chance from 0 to 1, or {steps} of them: one for each step from a "
            f"layer to the next. Got {drift!r}."
        )
    return np.broadcast_to(chances, steps)


def _unit_mean_activity(activity: Any, truth: np.ndarray) -> np.ndarray:
    activity = np.asarray(activity, float)
    if activity.shape != truth.shape or not (np.isfinite(activity) & (activity > 0)).all():
        raise InputError(f"activity must hold {truth.size} positive numbers, one a node.")
    return activity / (np.bincount(truth, activity) / np.bincount(truth))[truth]
