"""`Network`: the public face of a multilayer network, however it is held."""

from __future__ import annotations  # so that signatures can name modules that load lazily

from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import cached_property
from os import PathLike
from typing import TYPE_CHECKING, Any

import numpy as np
import scipy.sparse as sp

from dmlsbm.blocks import convert
from dmlsbm.blocks.contents import Contents
from dmlsbm.blocks.names import layer_positions
from dmlsbm.display import network_html, notebook_progress
from dmlsbm.engine import progress
from dmlsbm.engine.job import Job, executor_for, load_all
from dmlsbm.engine.layer_statistics import count_edges
from dmlsbm.engine.memory import fits_here
from dmlsbm.sources import formats, simulator
from dmlsbm.sources.options import ReadOptions
from dmlsbm.wording import counted

if TYPE_CHECKING:
    import dask.array

_BYTES_TO_HOLD_AN_ENTRY = 32  # four times what it takes, leaving room to work


class Network:
    """Layers of ties over one set of nodes.

    Make one with `dmlsbm.read`, `dmlsbm.simulate` or one of the `from_` methods.
    """

    def __init__(self, contents: Contents) -> None:
        self.contents = contents

    @classmethod
    @notebook_progress()
    def from_layers(
        cls,
        layers: Any,
        nodes: Iterable[Any] | None = None,
        names: Iterable[Any] | None = None,
        directed: bool = False,
        layer_attribute: str = "layer",
    ) -> Network:
        """A network from adjacency matrices or graphs.

        `layers` is a list or dict of SciPy, `sparse`, NumPy or Dask matrices, or one L x n x n
        array. Or it holds pandas frames, or NetworkX or igraph graphs, which are aligned by their
        nodes' names. `nodes` and `names` name the nodes and the layers.
        One multigraph is split by its edges' `layer_attribute`. Self-loops are dropped.

        >>> Network.from_layers([[[0, 1], [1, 0]]], nodes=["a", "b"])
        <Network: 2 nodes, 1 layer, 1 edge>
        """
        with progress.stage("checking layers"):
            return cls(formats.from_objects(layers, nodes, names, directed, layer_attribute))

    @classmethod
    @notebook_progress()
    def from_edges(cls, frame: Any, **options: Any) -> Network:
        """A network from a table with one edge a row, with the keywords of `dmlsbm.read`.

        `frame` is a pandas or Dask frame, an Arrow table or a dict of columns. Names become text,
        so a frame gives the same network as the file that it was read from.

        >>> Network.from_edges({"from": ["a", "b"], "to": ["b", "c"], "layer": [2020, 2021]})
        <Network: 3 nodes, 2 layers, 2 edges>
        """
        from dmlsbm.sources.tables import from_frame

        return cls(from_frame(frame, ReadOptions.of(options)))

    @classmethod
    @notebook_progress()
    def from_correlations(
        cls,
        tables: Any,
        *,
        genes: str,
        threshold: float | None = None,
        density: float | None = None,
        method: str = "pearson",
        absolute: bool = True,
        signed: bool = False,
        min_degree: int = 0,
        samples: Any = None,
        layer: str | None = None,
        names: Iterable[Any] | None = None,
        **layout: Any,
    ) -> Network:
        """Tie the genes whose correlation reaches `threshold`, or a share `density` of the pairs.

        `tables` holds one table a layer (files, frames or arrays), or one table that the sample
        sheet `samples` splits by its column `layer`. `genes` is "rows" or "columns". `method` is
        "pearson" or "spearman". Unless `absolute`, only positive correlations count; if `signed`, a
        negative one gives an edge of weight -1. Genes with fewer than `min_degree` ties over all
        layers are dropped. Files take `separator`, `decimal`, `encoding`, `sheet` and
        `storage_options`, as in `dmlsbm.read`.
        """
        from dmlsbm.sources.correlations import Rule, from_correlations

        rule, options = (
            Rule(threshold, density, method, absolute, signed, min_degree),
            ReadOptions.of(layout),
        )
        return cls(from_correlations(tables, rule, genes, samples, layer, names, options))

    @property
    def n_nodes(self) -> int:
        return self.contents.blocks.n_nodes

    @property
    def n_layers(self) -> int:
        return self.contents.blocks.n_layers

    @property
    def n_edges(self) -> int:
        """The ties in all layers. An undirected tie counts once a layer."""
        return int(self.layer_edges.sum())

    @property
    def directed(self) -> bool:
        return self.contents.blocks.directed

    @cached_property
    def nodes(self) -> np.ndarray:
        """The nodes' names, in the order of rows and of labels."""
        return self.contents.node_names()

    @property
    def layer_names(self) -> list[Any]:
        return list(self.contents.layer_names)

    @property
    def notes(self) -> Mapping[str, Any]:
        """What was done to the input, such as rows merged and loops dropped."""
        return self.contents.notes

    @cached_property
    def layer_edges(self) -> np.ndarray:
        """The number of ties in each layer."""
        known = self.contents.layer_edges
        return count_edges(self.contents.blocks) if known is None else known

    def layer_index(self, layer: Any) -> int:
        """The position of a layer. An integer is a position if it can be; all else is a name."""
        return int(layer_positions(self.contents.layer_names, [layer])[0])

    def layer(self, layer: Any) -> sp.csr_array:
        """One layer's adjacency matrix, by position or name."""
        blocks = self.contents.blocks
        channel = self.layer_index(layer) * blocks.channels_per_layer
        with Job.light(blocks) as job:
            pieces = job.map("read-layer", convert.channel_matrix, channel, self.n_nodes)
        return sp.vstack(pieces, format="csr")

    @notebook_progress()
    def load(self) -> Network:
        """The same network with all its blocks in this process's memory."""
        blocks = self.contents.blocks
        with progress.stage("loading blocks"):
            loaded = load_all(blocks, executor_for(blocks))
        return Network(replace(self.contents, blocks=loaded, layer_edges=count_edges(loaded)))

    def to_dask(self) -> dask.array.Array:
        """The layers as a lazy L x n x n Dask array of `sparse` chunks."""
        from dmlsbm.engine.explicit import layers_array

        return layers_array(self.contents.blocks)

    @notebook_progress()
    def to_zarr(
        self,
        url: str | PathLike[str],
        *,
        append: bool = False,
        overwrite: bool = False,
        storage_options: Mapping[str, Any] | None = None,
    ) -> Network:
        """Save the network as a store, or add it to one; return the network now stored there.

        The workers write the blocks. A write that fails or is killed leaves what was there before.
        """
        from dmlsbm.sources.store import write_store

        stored = write_store(
            self.contents, url, append=append, overwrite=overwrite, storage_options=storage_options
        )
        return Network(stored)

    def __repr__(self) -> str:
        known = self.contents.layer_edges is not None or "layer_edges" in vars(self)
        edges = self.n_edges if known else self.contents.blocks.entries.sum() // 2
        ties = "about " * (not known) + counted(edges, "directed " * self.directed + "edge{}")
        nodes, layers = counted(self.n_nodes, "node{}"), counted(self.n_layers, "layer{}")
        return f"<Network: {nodes}, {layers}, {ties}>"

    def _repr_html_(self) -> str:
        return network_html(self)


def as_network(data: Any) -> Network:
    """A `Network` from itself, a path or URL, a list of those, a frame of edges, or layers."""
    if isinstance(data, Network):
        return data
    if hasattr(data, "columns") and not _is_square(data):
        return Network.from_edges(data)
    first = data[0] if isinstance(data, list | tuple) and data else data
    if isinstance(first, str | PathLike):
        return read(data)
    return Network.from_layers(data)


def _is_square(frame: Any) -> bool:
    """Whether a frame labels its rows as it does its columns, like an adjacency matrix."""
    return hasattr(frame, "to_numpy") and frame.columns.equals(getattr(frame, "index", None))


@notebook_progress()
def read(inputs: Any, **options: Any) -> Network:
    """The network in a file, folder, glob, URL or store, or in a list of files.

    Parameters
    ----------
    source, target, layer, weight, time : str, int or False
        Columns, by name or by position from 1. Usual names are found unasked; False ignores one.
    every : str, number or timedelta
        The length of the bins that make layers of times, such as "1h", "7d" or "1mo".
    start : str, number or date
        A time at which a bin starts; by default, the start of 1970 in UTC.
    time_unit : {"s", "ms", "us", "ns"}
        What a bare number counts in the time column and in `start`.
    day_first : bool
        Whether 01/02/2024 is in February, where the dates do not show it.
    directed : bool
        Whether ties have a direction. In an edge table they have none by default.
    bipartite : bool
        Whether sources and targets are two kinds of node, named "source:12" and "target:12".
    mirrored : bool
        Whether weighted rows list each tie both ways, so that it counts once. By default, they
        do if every row has an equal mirror.
    node_list : path or names
        Nodes to keep even if they have no edge.
    header, separator, decimal, encoding, sheet
        The layout of text and spreadsheets, where it cannot be told from them.
    scratch : path or URL
        Where a table too large for memory is converted. Every worker must reach it.
    storage_options : dict
        Passed to fsspec for URLs.
    """
    from dmlsbm.sources.reading import read_inputs

    return Network(read_inputs(inputs, ReadOptions.of(options)))


def simulate(
    sizes: Any,
    connectivity: Any,
    *,
    activity: Any = None,
    drift: Any = None,
    directed: bool = False,
    shuffle: bool = True,
    lazy: bool | None = None,
    random_state: Any = None,
) -> tuple[Network, np.ndarray]:
    """Draw a multilayer block model; return the network and each node's group.

    Group a has `sizes[a]` nodes, in random places unless `shuffle` is false. In layer l, nodes of
    groups a and b are tied with probability p = `connectivity[l, a, b]`. With `activity`, one
    positive number θ a node that is scaled to mean 1 in each group, it is 1 - (1 - p)^(θᵢθⱼ).

    `drift` is the chance that a node redraws its group, in proportion to `sizes`, between two
    layers: one number, or one for each of the L - 1 steps. The groups returned are then L x n.
    For connectivity that changes smoothly, pass `np.linspace(first, last, L)`.

    One seed gives one network, whatever the workers. A `lazy` network draws each block where and
    when it is needed; by default, only one too large for this process is lazy.

    >>> network, truth = simulate([3, 2], [[[1, 0], [0, 1]]], random_state=0)
    >>> network.n_edges
    4
    """
    contents, truth = simulator.plant(
        sizes, connectivity, activity, directed, shuffle, random_state, drift
    )
    if lazy is None:
        lazy = not fits_here(contents.blocks.entries.sum() * _BYTES_TO_HOLD_AN_ENTRY)
    return (Network(contents) if lazy else Network(contents).load()), truth
