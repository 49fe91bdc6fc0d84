"""Layers binned or sampled on the workers, so that only what can be drawn comes back."""

from typing import NamedTuple

import numpy as np

from dmlsbm.blocks.contents import Blocks
from dmlsbm.engine.job import Job
from dmlsbm.kernels import picturing
from dmlsbm.kernels.layout import Block
from dmlsbm.memberships import pair_counts

_MOST_PIXELS = 256  # a side, so that a node's bin is one byte and all of them stay in cache
_FEWEST_PIXELS = 32
_TIES_A_PIXEL = 8  # with fewer, chance hides the blocks
_SAMPLED_TIES = 600  # a layer
_FEWEST_SAMPLED = 100  # nodes


class Sample(NamedTuple):
    nodes: np.ndarray  # ascending
    ties: list[np.ndarray]  # for each layer, pairs of positions in `nodes`


def binned_layers(
    job: Job, layers: np.ndarray, labels: np.ndarray, side: int | None = None
) -> np.ndarray:
    """Each layer's mean weights between `side` bins of nodes, which are in order of `labels`.

    `labels` has a row a layer, or one for all. Nodes labelled -1 come last.
    """
    n = job.blocks.n_nodes
    if side is None:
        filled = int(np.sqrt(_mean_entries(job.blocks) / _TIES_A_PIXEL))
        side = int(np.clip(filled, _FEWEST_PIXELS, _MOST_PIXELS))
        if n <= 2 * _MOST_PIXELS:  # single ties can be made out
            side = n if n <= _MOST_PIXELS else n // 2
    side = min(side, n)
    by_rank = (np.arange(n) * side // n).astype(np.min_scalar_type(side - 1))
    bins = np.empty(labels.shape, by_rank.dtype)
    for own, row in zip(bins, labels, strict=True):
        own[np.argsort(row.astype(np.uint16), kind="stable")] = by_rank
    sums = job.sum("bin-layers", _bin_block, _panels(job.blocks, layers), bins, side)
    return sums / np.maximum(pair_counts(np.bincount(by_rank)), 1)


def sampled_layers(
    job: Job, layers: np.ndarray, size: int | None, rng: np.random.Generator
) -> Sample:
    """A uniform sample of the nodes with all ties among them; by default, as many as draw well."""
    n = job.blocks.n_nodes
    if size is None:
        share = np.sqrt(_SAMPLED_TIES / max(_mean_entries(job.blocks) / 2, 1))
        size = n if share > 0.5 else max(int(n * share), _FEWEST_SAMPLED)
    nodes = np.sort(rng.choice(n, min(size, n), replace=False))
    chosen = np.zeros(n, bool)
    chosen[nodes] = True
    found = np.concatenate(
        job.map("sample-layers", _sample_block, _panels(job.blocks, layers), chosen)
    )
    if not job.blocks.directed:
        found = found[found[:, 1] < found[:, 2]]
    ends = np.searchsorted(nodes, found[:, 1:])
    return Sample(nodes, [ends[found[:, 0] == panel] for panel in range(len(layers))])


def _mean_entries(blocks: Blocks) -> float:
    return blocks.entries.sum() / blocks.n_channels


def _panels(blocks: Blocks, layers: np.ndarray) -> np.ndarray:
    panels = np.full(blocks.n_channels, -1)
    panels[layers * blocks.channels_per_layer] = np.arange(layers.size)
    return panels


def _bin_block(block: Block, panels: np.ndarray, bins: np.ndarray, side: int) -> np.ndarray:
    return picturing.binned_weights(block, panels, bins, side)


def _sample_block(block: Block, panels: np.ndarray, chosen: np.ndarray) -> np.ndarray:
    return picturing.entries_among(block, panels, chosen)
