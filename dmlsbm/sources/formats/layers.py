"""What the readers of matrices share: limits, checks and alignment by name."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from dmlsbm.blocks.names import name_array
from dmlsbm.engine.executor import Threads
from dmlsbm.engine.memory import fits_here
from dmlsbm.errors import InputError

MAX_DECLARED_NODES = 10**8


class Layer(NamedTuple):
    name: Any  # None if it is to be named after its file
    matrix: Any
    nodes: Sequence[Any] | None = None  # the rows' names, if the source has any


def check_declared(path: str, *, nodes: int = 0, n_bytes: float = 0) -> None:
    """Refuse a size that a file declares, before anything of that size is made."""
    if nodes > MAX_DECLARED_NODES:
        raise InputError(
            f"{path} declares {nodes:,} nodes, but a matrix file may have {MAX_DECLARED_NODES:,}. "
            "If its indices are really ids, save it as a table of edges."
        )
    if not fits_here(2 * n_bytes):
        room = Threads().memory_limit() / 2
        raise InputError(
            f"{path} declares {n_bytes / 1e9:,.1f} GB of data, but a matrix file may take half "
            f"of the memory, {room / 1e9:,.1f} GB. If it is whole, save it as an edge table."
        )


def checked_sparse(matrix: Any, path: str) -> Any:
    """A file's sparse matrix, once SciPy's loops can trust its indices."""
    check_declared(path, nodes=max(matrix.shape))
    if hasattr(matrix, "indptr"):
        matrix.check_format(full_check=True)
        if (np.diff(matrix.indptr) < 0).any():  # which SciPy overlooks if the last is 0
            raise ValueError("its index pointers go backwards")
    return matrix


def by_row_names(
    values: np.ndarray, rows: list[Any], columns: list[Any], origin: str
) -> np.ndarray:
    """`values` with its columns in the order of its rows."""
    if unmatched := set(rows) ^ set(columns):
        raise InputError(
            f"In {origin}, {min(unmatched, key=str)!r} names a row or a column, but not both. An "
            "adjacency table has the same names along the top and down the side."
        )
    for names in rows, columns:
        name_array(names, len(names), "node")
    position = {name: at for at, name in enumerate(columns)}
    return values[:, [position[row] for row in rows]]


def aligned(layers: Sequence[Layer], first: Iterable[Any] = ()) -> tuple[list[Any], list[Any]]:
    """The matrices of labelled layers over the union of their nodes, and those nodes."""
    numbers = {name: number for number, name in enumerate(dict.fromkeys(first))}
    places = [
        np.array([numbers.setdefault(name, len(numbers)) for name in layer.nodes or ()], np.int32)
        for layer in layers
    ]
    matrices = []
    for layer, place in zip(layers, places, strict=True):
        own = sp.coo_array(layer.matrix)
        ends = place[own.row], place[own.col]
        matrices.append(sp.coo_array((own.data, ends), shape=(len(numbers),) * 2))
    return matrices, list(numbers)
