"""Separate sender and receiver groups, by giving each node a copy for each role."""

from dataclasses import replace
from functools import partial

import numpy as np

from dmlsbm.blocks import convert
from dmlsbm.blocks.contents import Blocks, BlockSource
from dmlsbm.engine.job import load_block
from dmlsbm.engine.view import View
from dmlsbm.kernels.layout import Block


def with_roles_apart(blocks: Blocks) -> Blocks:
    """Node i becomes sender 2i and receiver 2i + 1."""
    sources = [
        _doubled(source) if blocks.held else partial(_doubled, source) for source in blocks.sources
    ]
    return replace(blocks, sources=sources, bounds=2 * blocks.bounds)


def sides(view: View) -> list[View]:
    """The senders and the receivers. On the first the squares are Σ A Aᵀ; on the second, Σ AᵀA."""
    return [replace(view, active=view.active[view.active % 2 == role]) for role in (0, 1)]


def interleave(senders: np.ndarray, receivers: np.ndarray) -> np.ndarray:
    """Each side's own entries, from two arrays over all copies."""
    both = senders.copy()
    both[1::2] = receivers[1::2]
    return both


def _doubled(source: BlockSource) -> Block:
    block = load_block(source)
    received = convert.row_channels(block) % 2
    return block._replace(
        start=2 * block.start,
        stop=2 * block.stop,
        row_nodes=2 * block.row_nodes + received,
        columns=2 * block.columns + np.repeat(1 - received, np.diff(block.row_ptr)),
    )
