"""Separate sender and receiver groups, by giving each node a copy for each role."""

from dataclasses import replace
from functools import partial

import numpy as np

from dmlsbm.algorithms import kmeans, starts
from dmlsbm.algorithms.eigensolver import Ritz, block_width
from dmlsbm.algorithms.embedding import Effort, converged, embed, squares_steps
from dmlsbm.algorithms.refine import describe
from dmlsbm.algorithms.search import Search
from dmlsbm.algorithms.ties import Ties
from dmlsbm.blocks import convert
from dmlsbm.blocks.contents import Blocks, BlockSource
from dmlsbm.engine import progress
from dmlsbm.engine.job import load_block
from dmlsbm.kernels.layout import Block

_SAMPLE = 4096


def with_roles_apart(blocks: Blocks) -> Blocks:
    """Node i becomes sender 2i and receiver 2i + 1."""
    sources = [
        _doubled(source) if blocks.held else partial(_doubled, source) for source in blocks.sources
    ]
    return replace(blocks, sources=sources, bounds=2 * blocks.bounds)


def sides(ties: Ties) -> list[Ties]:
    """The senders and the receivers. On the first the squares are Σ A Aᵀ; on the second, Σ AᵀA."""
    return [replace(ties, active=ties.active[ties.active % 2 == role]) for role in (0, 1)]


def interleave(senders: np.ndarray, receivers: np.ndarray) -> np.ndarray:
    """Each side's own entries, from two arrays over all copies."""
    both = senders.copy()
    both[1::2] = receivers[1::2]
    return both


def fit_roles(search: Search, k: int, effort: Effort) -> tuple[np.ndarray, Ritz]:
    """Labels for all copies, and the senders' eigenpairs.

    Sender group a and receiver group a share a number and nothing else. The start is spectral, or
    by degree, which is all that may set a side's groups apart.
    """
    ties, parts = search.ties, sides(search.ties)
    ritzes = [converged(side, squares_steps(side, block_width(k), effort), k) for side in parts]
    spectral = [
        starts.spectral_labels(side, embed(ritz, k), k, effort)
        for side, ritz in zip(parts, ritzes, strict=True)
    ]
    firsts = [
        describe(ties, interleave(*pair), k)
        for pair in (spectral, [_by_degree(side, k) for side in parts])
    ]
    with progress.stage("refinement"):
        fits = [*map(search.refine, firsts), *firsts]
    whole = [
        fit for fit in fits if all(np.unique(fit.labels[side.active]).size == k for side in parts)
    ]
    return search.best(*(whole or fits)).labels, ritzes[0]


def _by_degree(side: Ties, k: int) -> np.ndarray:
    degrees = np.sqrt(side.strengths[side.active])[:, None]
    step = -(-len(degrees) // _SAMPLE)
    centres = kmeans.best_centres(degrees[::step], np.ones_like(degrees[::step, 0]), k, 3, 0)
    return side.of_all_nodes(kmeans.nearest(degrees, centres))


def _doubled(source: BlockSource) -> Block:
    block = load_block(source)
    received = convert.row_channels(block) % 2
    return block._replace(
        start=2 * block.start,
        stop=2 * block.stop,
        row_nodes=2 * block.row_nodes + received,
        columns=2 * block.columns + np.repeat(1 - received, np.diff(block.row_ptr)),
    )
