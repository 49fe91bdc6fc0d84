"""What the tests of the store share."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from dmlsbm.blocks.contents import Blocks
from dmlsbm.engine.job import load_block
from dmlsbm.network import Network
from dmlsbm.sources.matrices import from_matrices
from dmlsbm.sources.store import open_store


def random_layer(rng, n, directed=False, weights=(1,), density=0.3):
    layer = rng.choice(weights, (n, n)) * (rng.random((n, n)) < density)
    np.fill_diagonal(layer, 0)
    return layer if directed else np.triu(layer) + np.triu(layer).T


def network(layers, nodes=None, directed=False, block_entries=None, **notes):
    """A network from a dict of layers, as a reader that makes these `notes` would give it."""
    contents = from_matrices(layers.values(), nodes, layers, directed, block_entries)
    return Network(replace(contents, notes=notes))


def day(name, n=30, **options):
    """One random layer of events, the same for the same `name`."""
    layer = random_layer(np.random.default_rng(name), n, weights=(1, 2, 3))
    nodes = [f"node {index}" for index in range(n)]
    return network({name: layer}, nodes, block_entries=200, **{"ties": "events", **options})


def with_recipes(source, recipe):
    """`source` with `recipe(block)` as the recipe of each block."""
    blocks = source.contents.blocks
    recipes = [recipe(block) for block in blocks.sources]
    lazy = Blocks(recipes, blocks.bounds, blocks.entries, blocks.n_layers, blocks.directed)
    return Network(replace(source.contents, blocks=lazy))


def opened(url, storage_options=None):
    return Network(open_store(url, storage_options))


def ties(source):
    """All that a network says, by name."""
    nodes, found = source.nodes.tolist(), {}
    for position, name in enumerate(source.layer_names):
        layer = source.layer(position).tocoo()
        entries = zip(layer.row, layer.col, layer.data.tolist(), strict=True)
        found[name] = {(nodes[row], nodes[column]): weight for row, column, weight in entries}
    return found


def assert_same_blocks(found, expected_layers, directed):
    """Each block is, array for array, what the matrices would give for its nodes."""
    from dmlsbm.blocks.convert import from_entries

    channels = [m for layer in expected_layers for m in (layer, layer.T)[: 1 + directed]]
    stacked = np.array(channels)
    for block in map(load_block, found.contents.blocks.sources):
        channel, row, column = np.nonzero(stacked[:, block.start : block.stop])
        entries = channel, row + block.start, column
        expected = from_entries(block.start, block.stop, *entries, stacked[entries])
        for ours, theirs in zip(block[2:], expected[2:], strict=True):
            np.testing.assert_array_equal(ours, theirs, strict=True)
            assert ours.flags.writeable and ours.flags.c_contiguous and ours.flags.aligned


def files(folder):
    found = filter(Path.is_file, Path(folder).rglob("*"))
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in found}
