"""How many edges and connected nodes each layer has."""

from typing import NamedTuple

import numpy as np

from dmlsbm.blocks import convert
from dmlsbm.blocks.contents import Blocks
from dmlsbm.engine import progress
from dmlsbm.engine.job import Job
from dmlsbm.kernels.layout import Block


class NodeCounts(NamedTuple):
    layer_nodes: np.ndarray  # the nodes with an edge in each layer
    n_isolated: int


def count_edges(blocks: Blocks) -> np.ndarray:
    with progress.stage("counting edges"), Job.light(blocks) as job:
        entries = job.sum("count-edges", convert.channel_entries, blocks.n_channels)
    return convert.layer_edges(entries, blocks.n_layers)


def count_nodes(blocks: Blocks) -> NodeCounts:
    with progress.stage("counting nodes"), Job.light(blocks) as job:
        counts = job.sum("count-nodes", _count, blocks.n_layers, blocks.directed)
    return NodeCounts(counts[:-1], int(counts[-1]))


def _count(block: Block, n_layers: int, directed: bool) -> np.ndarray:
    size = block.stop - block.start
    layers = convert.row_channels(block).astype(np.int64) >> directed
    nodes = block.row_nodes.astype(np.int64) - block.start
    if directed:  # a node may have a row as sender and another as receiver
        pairs = np.sort(layers * size + nodes)
        layers = pairs[np.diff(pairs, prepend=-1) > 0] // size
    isolated = size - np.count_nonzero(np.bincount(nodes))
    return np.append(np.bincount(layers, minlength=n_layers), isolated)
