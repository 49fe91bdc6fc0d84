"""The layers and their sum of squares as explicit, lazy Dask arrays of `sparse` chunks."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import dask
import dask.array as da
import numpy as np
import scipy.sparse as sp
import sparse

from dmlsbm.blocks import convert
from dmlsbm.blocks.contents import Blocks, BlockSource
from dmlsbm.engine.executor import current_executor
from dmlsbm.engine.job import load_block, total
from dmlsbm.engine.tall import Rows, Tall
from dmlsbm.errors import InputError

_TILE_ENTRIES = 2**22  # aimed at in a chunk of the square
_MOST_TILES = 64  # along a side


def layers_array(blocks: Blocks) -> da.Array:
    """L x n x n, a chunk a block."""
    chunks = [
        _chunk(dask.delayed(_layers_of)(source, shape, blocks.channels_per_layer), shape)
        for source, rows in zip(_delayed(blocks), np.diff(blocks.bounds).tolist(), strict=True)
        for shape in [(blocks.n_layers, rows, blocks.n_nodes)]
    ]
    return da.concatenate(chunks, axis=1)


def squares_array(blocks: Blocks, debias: bool, tile: int | None) -> da.Array:
    """Σ (A_l² − D_l), n x n, in square tiles of side `tile`.

    With all rows of all channels stacked as R, the sum of squares is RᵀR, so tile (i, j) is
    the product of two column strips of R.
    """
    n_nodes = blocks.n_nodes
    if tile is None:
        paths = float(blocks.entries.sum()) ** 2 / (n_nodes * blocks.n_channels)
        tiles = np.ceil(np.sqrt(min(paths, n_nodes**2) / _TILE_ENTRIES))
        tile = -(-n_nodes // int(np.clip(tiles, 2, _MOST_TILES)))
    edges = [*range(0, n_nodes, tile), n_nodes]
    sides = np.diff(edges).tolist()
    cut = dask.delayed(_strips_of, nout=len(sides))
    pieces = [cut(source, edges) for source in _delayed(blocks)]
    strips = [dask.delayed(sp.vstack)(list(own), format="csr") for own in zip(*pieces, strict=True)]
    product = dask.delayed(_tile)
    return da.block(
        [
            [
                _chunk(product(strips[i], strips[j], debias and i == j), (height, width))
                for j, width in enumerate(sides)
            ]
            for i, height in enumerate(sides)
        ]
    )


class Explicit:
    """A square matrix as an `Operator`. Its chunks are computed once and stay on the workers."""

    def __init__(self, matrix: Any) -> None:
        if len(matrix.shape) != 2 or matrix.shape[0] != matrix.shape[1]:
            raise InputError(f"The matrix must be square, but has shape {matrix.shape}.")
        if not isinstance(matrix, da.Array):
            matrix = da.from_array(_multipliable(matrix), chunks=-1, name=False, asarray=False)
        executor, grid = current_executor(), matrix.to_delayed()
        chunks = executor.compute([dask.delayed(_multipliable)(chunk) for chunk in grid.flat])
        self._strips = [
            chunks[at : at + grid.shape[1]] for at in range(0, grid.size, grid.shape[1])
        ]
        self.rows = Rows(executor, np.cumsum([0, *matrix.chunks[0]]).tolist())
        largest = max(executor.gather(executor.map("largest", _largest, [(c,) for c in chunks])))
        self.unit = float(largest) or 1.0  # products are divided by it, to suit float32

    def __matmul__(self, x: Tall) -> Tall:
        calls = [(strip, x.parts, self.unit) for strip in self._strips]
        return Tall(self.rows, self.rows.executor.map("matrix-product", _product, calls), x.width)


def _delayed(blocks: Blocks) -> list[Any]:
    return [dask.delayed(source, traverse=False) for source in blocks.sources]


def _chunk(value: Any, shape: tuple[int, ...]) -> da.Array:
    return da.from_delayed(value, shape, meta=sparse.zeros((0,) * len(shape)))


def _layers_of(source: BlockSource, shape: tuple[int, ...], channels_per_layer: int) -> sparse.COO:
    block = load_block(source)
    channels, rows, columns, weights = convert.to_entries(block)
    sent = channels % channels_per_layer == 0
    coords = np.array([channels // channels_per_layer, rows - block.start, columns], np.intp)
    data = weights[sent].astype(float)
    return sparse.COO(coords[:, sent], data, shape, has_duplicates=False, sorted=True)


def _strips_of(source: BlockSource, edges: Sequence[int]) -> list[sp.csr_array]:
    block = load_block(source)
    arrays = convert.weights_of(block).astype(float), block.columns, block.row_ptr
    rows = sp.csr_array(arrays, shape=(block.row_nodes.size, edges[-1]))
    return [rows[:, first:end] for first, end in pairwise(edges)]


def _tile(left: sp.csr_array, right: sp.csr_array, drop_diagonal: bool) -> sparse.COO:
    square = (left.T.tocsr() @ right).sorted_indices().tocoo()
    keep = square.row != square.col if drop_diagonal else slice(None)
    coords = np.array(square.coords, np.intp)[:, keep]
    return sparse.COO(coords, square.data[keep], square.shape, has_duplicates=False, sorted=True)


def _multipliable(chunk: Any) -> Any:
    """`chunk` in a form whose products are quick: SciPy's are many times those of `sparse`."""
    if isinstance(chunk, sparse.SparseArray):
        chunk = chunk.to_scipy_sparse()
    return sp.csr_array(chunk, dtype=float) if sp.issparse(chunk) else np.asarray(chunk, float)


def _largest(chunk: Any) -> float:
    return abs(chunk).max()


def _product(strip: list[Any], parts: list[np.ndarray], unit: float) -> np.ndarray:
    pieces = np.split(
        np.concatenate(parts), np.cumsum([chunk.shape[1] for chunk in strip[:-1]], dtype=int)
    )
    product = total(chunk @ piece for chunk, piece in zip(strip, pieces, strict=True))
    return (product / unit).astype(np.float32)
