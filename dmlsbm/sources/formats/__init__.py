"""The field's formats. Those that list edges feed `tables`; the others feed `matrices`.

A format of matrices is a function from a file to `Layer`s, entered in `stacks.BY_EXTENSION`.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from dmlsbm.blocks.contents import Contents
from dmlsbm.sources.formats.frames import from_frames
from dmlsbm.sources.formats.graphs import from_graphs
from dmlsbm.sources.matrices import from_matrices
from dmlsbm.sources.options import ReadOptions


def from_objects(
    layers: Any,
    nodes: Iterable[Any] | None,
    names: Iterable[Any] | None,
    directed: bool,
    layer_attribute: str,
) -> Contents:
    """The network in graphs, labelled frames or matrices."""
    layers = list(layers) if isinstance(layers, Iterator) else layers
    if isinstance(layers, Mapping):
        layers, names = list(layers.values()), list(layers) if names is None else names
    given = layers, nodes, names, directed
    return from_graphs(*given, layer_attribute) or from_frames(*given) or from_matrices(*given)


def read_format(paths: Sequence[str], options: ReadOptions) -> Contents | None:
    """The network in these files, or None if they are plain edge tables."""
    # Imported here, since `from_objects` needs none of this.
    from dmlsbm.sources.formats import comune, market, multinet, stacks

    for read in multinet.read, comune.read, market.read_bare, stacks.read:
        if (contents := read(paths, options)) is not None:
            return contents
    return None
