"""Files of matrices, stacked into one network."""

import io
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import IO

from dmlsbm.blocks.contents import Contents
from dmlsbm.engine import progress
from dmlsbm.errors import InputError
from dmlsbm.sources.files import File
from dmlsbm.sources.formats import adjacency, arrays, market, matlab
from dmlsbm.sources.formats.companions import (
    check_alone,
    check_options,
    extension,
    named_in_order,
    without_side_files,
)
from dmlsbm.sources.formats.layers import Layer, aligned, check_declared
from dmlsbm.sources.matrices import from_matrices
from dmlsbm.sources.options import ReadOptions
from dmlsbm.sources.tables.nodes import listed_nodes
from dmlsbm.sources.tables.scan import MAX_LAYERS

Reader = Callable[[File, ReadOptions], list[Layer]]


def _binary(read_stream: Callable[[IO[bytes], str, str | None], list[Layer]]) -> Reader:
    def read_file(file: File, options: ReadOptions) -> list[Layer]:
        with file.open() as stream:
            seekable = io.BytesIO(stream.read()) if file.compressed else stream
            return read_stream(seekable, file.origin, str(options.layer) if options.layer else None)

    return read_file


BY_EXTENSION: dict[str, Reader] = {
    "mtx": market.read_matrix,
    "mat": _binary(matlab.read_mat),
    "npy": _binary(arrays.read_npy),
    "npz": _binary(arrays.read_npz),
}
_COUNT_FROM_ONE = {"mtx", "mat"}


def read(urls: Sequence[str], options: ReadOptions) -> Contents | None:
    if own := [url for url in urls if extension(url) in BY_EXTENSION]:
        check_alone(own, urls, options)
        kinds = set(map(extension, own))
        first = File.at(own[0], options)
        if kinds == {"mtx"} and options.source and not market.has_banner(first, options):
            return None
        check_options(options, first.origin, *["layer"] * ("mtx" not in kinds))
        layers = _layers(own, options, lambda file: BY_EXTENSION[extension(file.origin)])
        return _from_unlabelled(layers, int(kinds <= _COUNT_FROM_ONE), first.origin, options)

    if options.source or options.target or not (own := without_side_files(urls, options)):
        return None
    if not adjacency.is_adjacency(first := File.at(own[0], options), options):
        return None
    check_options(options, first.origin, "separator", "decimal", "sheet")
    layers = _layers(own, options, lambda _: adjacency.read_tables)
    matrices, nodes = aligned(layers, listed_nodes(options).to_pylist())
    return from_matrices(matrices, nodes, [layer.name for layer in layers], bool(options.directed))


def _layers(
    urls: Sequence[str], options: ReadOptions, reader_of: Callable[[File], Reader]
) -> list[Layer]:
    """Every file's layers, named after the file, and after their place if it has several."""
    layers: list[Layer] = []
    files = named_in_order([File.at(url, options) for url in urls])
    with progress.stage("reading matrices", len(files)):
        for stem, file in files.items():
            own = reader_of(file)(file, options)
            if len(layers) + len(own) > MAX_LAYERS:
                raise InputError(
                    f"{file.origin} makes over {MAX_LAYERS:,} layers, the limit. Merge some."
                )
            for place, layer in enumerate(own, extension(file.origin) in _COUNT_FROM_ONE):
                name = str(place) if layer.name is None else layer.name
                name = stem if len(own) == 1 else f"{stem}/{name}" if len(files) > 1 else name
                layers.append(layer._replace(name=name))
            progress.advance()
    return layers


def _from_unlabelled(
    layers: list[Layer], first: int, origin: str, options: ReadOptions
) -> Contents:
    """The nodes are named by the node list, or else by their index as the format counts."""
    n_nodes = layers[0].matrix.shape[0]
    check_declared(origin, n_bytes=8 * n_nodes * len(layers))  # index pointers
    listed = None if options.node_list is None else listed_nodes(options).to_pylist()
    matrices, names = [layer.matrix for layer in layers], [layer.name for layer in layers]
    contents = from_matrices(matrices, listed, names, bool(options.directed))
    return replace(contents, nodes=contents.node_names() + first) if listed is None else contents
