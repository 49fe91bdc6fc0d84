"""Adjacency matrices as pandas frames, whose labels name the nodes."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from dmlsbm.blocks.contents import Contents
from dmlsbm.blocks.names import name_array
from dmlsbm.errors import InputError
from dmlsbm.sources.formats.layers import Layer, aligned, by_row_names
from dmlsbm.sources.matrices import from_matrices


def from_frames(
    layers: Any, nodes: Iterable[Any] | None, names: Iterable[Any] | None, directed: bool
) -> Contents | None:
    """A network of frames aligned by name, or None if `layers` holds no square frame with names.

    `nodes` come first if they include all of those names; otherwise they replace them.
    """
    layers = [layers] if hasattr(layers, "iloc") else layers
    if not isinstance(layers, Sequence) or not any(map(_is_labelled, layers)):
        return None
    names = name_array(names, len(layers), "layer").tolist()
    labelled = list(map(_layer, layers, names, strict=True))
    given = [] if nodes is None else list(nodes)
    renamed = given and not {node for layer in labelled for node in layer.nodes or ()} <= set(given)
    matrices, found = aligned(labelled, () if renamed else given)
    return from_matrices(matrices, given if renamed else found, names, directed)


def _is_labelled(layer: Any) -> bool:
    if not hasattr(layer, "columns") or not hasattr(layer, "to_numpy"):
        return False
    return layer.shape[0] == layer.shape[1] and not all(map(_is_positions, layer.axes))


def _is_positions(axis: Any) -> bool:
    return np.array_equal(axis, np.arange(len(axis)))


def _layer(frame: Any, name: Any) -> Layer:
    if not hasattr(frame, "iloc"):
        raise InputError(
            f"Layer {name!r} is a {type(frame).__name__}, but others are frames that name their "
            "nodes. Give frames only, or matrices only."
        )
    rows, columns = (axis.tolist() for axis in frame.axes)
    if set(rows) != set(columns) and _is_positions(rows):
        rows = columns  # as `read_csv` leaves a matrix with names only along the top
    elif set(rows) != set(columns):
        as_text = {str(row): row for row in rows}  # or with numbers down the side, as text on top
        columns = rows if _is_positions(columns) else [as_text.get(own, own) for own in columns]
    try:
        values = frame.to_numpy(float)
    except (TypeError, ValueError) as error:
        raise InputError(f"Layer {name!r} has a weight that is no number: {error}.") from error
    return Layer(name, by_row_names(values, rows, columns, f"layer {name!r}"), rows)
