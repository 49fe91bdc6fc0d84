"""Networks from adjacency matrices: SciPy, `sparse`, NumPy or Dask."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import scipy.sparse as sp

from dmlsbm.blocks.contents import MAX_NODES, Blocks, Contents
from dmlsbm.blocks.names import name_array
from dmlsbm.engine.threads import thread_map
from dmlsbm.errors import InputError
from dmlsbm.sources.packing import pack_channels

_ROUNDING = {4: 1e-6, 8: 1e-12}  # asymmetry forgiven, against the largest weight, by float size
_WORTH_THREADS = 2**17  # entries


def from_matrices(
    layers: Any,
    nodes: Iterable[Any] | None = None,
    names: Iterable[Any] | None = None,
    directed: bool = False,
    block_entries: int | None = None,
) -> Contents:
    """Check the layers and copy them into blocks. The caller's arrays are only read."""
    layers = _as_list(layers)
    names = name_array(names, len(layers), "layer").tolist()
    matrices = [_as_csr(layer, name) for layer, name in zip(layers, names, strict=True)]
    _check_shapes(matrices, names)
    node_names = name_array(nodes, matrices[0].shape[0], "node")

    # Most layers are clean, and copying checks that for free. Only the others go through SciPy.
    threads = None if sum(matrix.nnz for matrix in matrices) > _WORTH_THREADS else 1
    if directed:  # transposing trusts the indices, so it has to wait for the checks
        suspects = np.arange(len(matrices))
    else:
        blocks, suspects = pack_channels(matrices, block_entries, threads)
    loops = 0
    if suspects.size:
        cleaned = thread_map(
            lambda index: _clean(matrices[index], names[index], node_names, directed),
            suspects,
            threads,
        )
        for index, (matrix, dropped) in zip(suspects, cleaned, strict=True):
            matrices[index] = matrix
            loops += dropped
        channels = matrices
        if directed:
            transposes = thread_map(lambda matrix: matrix.T.tocsr(), matrices, threads)
            channels = [
                matrix for pair in zip(matrices, transposes, strict=True) for matrix in pair
            ]
        blocks, _ = pack_channels(channels, block_entries, threads)

    edges = np.array([matrix.nnz for matrix in matrices]) // (1 if directed else 2)
    packed = Blocks.in_memory(blocks, len(matrices), directed)
    return Contents(packed, node_names, names, edges, {"loops_dropped": loops})


def _as_list(layers: Any) -> list[Any]:
    if getattr(layers, "ndim", None) == 2:
        layers = [layers]
    if not isinstance(layers, Iterable) or isinstance(layers, str):
        raise InputError(
            f"Cannot take layers from a {type(layers).__name__}. Give a list of square "
            "matrices or an L x n x n array."
        )
    if _is_lazy(layers):
        layers = _compute_sparse([layers])[0]
    layers = list(layers)
    if not layers:
        raise InputError("The network has no layers. Give at least one square matrix.")
    return _compute_sparse(layers) if any(map(_is_lazy, layers)) else layers


def _is_lazy(layer: Any) -> bool:
    return hasattr(layer, "__dask_graph__")


def _compute_sparse(layers: Sequence[Any]) -> list[Any]:
    """Compute Dask arrays, making each chunk sparse where it is, before it travels."""
    import dask
    import sparse

    def thin(layer: Any) -> Any:
        meta = sparse.zeros((0,) * layer.ndim, layer.dtype)
        return layer.map_blocks(sparse.as_coo, meta=meta)

    return list(dask.compute(*(thin(layer) if _is_lazy(layer) else layer for layer in layers)))


def _as_csr(layer: Any, name: Any) -> Any:
    if not sp.issparse(layer) and not hasattr(layer, "to_scipy_sparse"):
        layer = np.asarray(layer)
    if layer.ndim != 2 or layer.shape[0] != layer.shape[1] or not 0 < layer.shape[0] <= MAX_NODES:
        raise InputError(
            f"Layer {name!r} has shape {layer.shape}, but a layer is a square matrix of 1 to "
            f"{MAX_NODES:,} nodes. For a table of edges, use Network.from_edges."
        )
    if layer.dtype.kind not in "biuf":
        raise InputError(
            f"Layer {name!r} holds {layer.dtype} values. Weights must be real numbers."
        )
    if hasattr(layer, "to_scipy_sparse"):
        layer = layer.to_scipy_sparse()
    if sp.issparse(layer) and layer.format == "csr":
        return layer
    if layer.dtype not in (bool, np.float32, np.float64):
        layer = layer.astype(np.float64)  # repeats of a small integer type would overflow
    return sp.csr_array(layer)


def _check_shapes(matrices: Sequence[Any], names: Sequence[Any]) -> None:
    first = matrices[0].shape[0]
    for matrix, name in zip(matrices, names, strict=True):
        if (size := matrix.shape[0]) != first:
            raise InputError(
                f"Layer {name!r} is {size} x {size}, but layer {names[0]!r} is {first} x {first}. "
                "Give every layer the same nodes in the same order."
            )


def _clean(matrix: Any, name: Any, nodes: np.ndarray, directed: bool) -> tuple[sp.csr_array, int]:
    """A canonical copy of `matrix` without loops, and how many loops it had."""
    rounding = _ROUNDING.get(matrix.dtype.itemsize, 0) if matrix.dtype.kind == "f" else 0
    kind = matrix.dtype if matrix.dtype in (bool, np.float32) else np.float64
    try:
        arrays = matrix.data.astype(kind), matrix.indices.copy(), matrix.indptr.copy()
        clean = sp.csr_array(arrays, shape=matrix.shape)
        clean.check_format()
    except ValueError as error:
        raise InputError(f"Layer {name!r} is not a valid CSR matrix: {error}.") from error
    clean.sum_duplicates()
    if loops := np.count_nonzero(clean.diagonal()):
        clean.data[clean.indices == clean.tocoo(copy=False).row] = 0
    clean.eliminate_zeros()
    if not (finite := np.isfinite(clean.data)).all():
        entry = int(finite.argmin())
        row = np.searchsorted(clean.indptr, entry, side="right") - 1
        raise InputError(
            f"Layer {name!r} has the weight {clean.data[entry]} in row {row} (node {nodes[row]}), "
            f"column {clean.indices[entry]}. Replace it with a finite number, or 0 for no tie."
        )
    return (clean if directed else _symmetric(clean, name, rounding)), int(loops)


def _symmetric(matrix: sp.csr_array, name: Any, rounding: float) -> sp.csr_array:
    matrix = matrix.astype(np.result_type(matrix.dtype, np.float32), copy=False)
    gaps = abs(matrix - matrix.T).tocoo()
    if not gaps.nnz:
        return matrix
    worst = gaps.data.argmax()
    if gaps.data[worst] > rounding * abs(matrix.data).max():
        row, column = gaps.row[worst], gaps.col[worst]
        raise InputError(
            f"Layer {name!r} is not symmetric: entry ({row}, {column}) is {matrix[row, column]:g} "
            f"but ({column}, {row}) is {matrix[column, row]:g}. Pass directed=True (--directed) "
            "to keep directions, or symmetrise it: A + A.T if it holds one triangle, or "
            "A.maximum(A.T)."
        )
    mean = sp.csr_array(matrix / 2 + matrix.T / 2)
    mean.sum_duplicates()
    return mean
