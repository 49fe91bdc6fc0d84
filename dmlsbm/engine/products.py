"""Products of the layers with a block of vectors, which has a row for each active node.

Each worker gets the block once and returns one of the same size. `factors` is a number for each
node, sent with `View.send`, that multiplies the rows both going in and coming out.
"""

import operator
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from dmlsbm.engine.executor import Handle
from dmlsbm.engine.job import Share, total
from dmlsbm.engine.tall import Tall, add_up, side_by_side
from dmlsbm.engine.threads import thread_map
from dmlsbm.engine.view import View
from dmlsbm.kernels import degrees, products
from dmlsbm.kernels.lanes import WIDTH, aligned_zeros, lane_table, padded
from dmlsbm.kernels.layout import Block

UNSCALED = np.empty(0, np.float32)
MOST_MIXTURES = WIDTH
_NO_TABLES = np.empty((0, 0, 0), np.float32)


class _Layout(NamedTuple):
    n_nodes: int
    spans: list[slice]
    columns: slice
    width: int
    dtype: type


def multiply_squares(
    view: View,
    x: Tall,
    *,
    debias: bool = True,
    damping: np.ndarray | None = None,
    factors: Handle = UNSCALED,
    bound: float | None = None,
    share: float = 1.0,
) -> Tall:
    """Σ_c (A_cᵀ A_c − D_c) x, where D_c is the diagonal of A_cᵀ A_c, or 0 without `debias`.

    With `damping`, a path through node k counts 1 / (k's degree in c + damping[c]). With a `bound`
    on the product's entries before `factors`, it is summed in fixed point, and so does not depend
    on how the work is divided. With a `share` below 1, it is estimated from that share of the k.
    """
    unit = 1.0 if bound is None else 2.0 ** np.ceil(np.log2(bound / share) - 30)
    args = view.scales, np.empty(0) if damping is None else damping, debias, 1 / unit / share, share
    dtype = np.float32 if bound is None else np.int32
    return side_by_side(
        [
            _multiply(view, "sum-of-squares", _add_squares, args, x, part, factors, dtype, unit)
            for part in _lanes(x)
        ]
    )


def multiply_sum(view: View, x: Tall, weights: Any = 1, factors: Handle = UNSCALED) -> Tall:
    """Σ_c weights[c] A_c x."""
    args = view.scales * weights, _NO_TABLES
    return side_by_side(
        [
            _multiply(view, "sum-of-layers", _add_layers, args, x, part, factors)
            for part in _lanes(x)
        ]
    )


def mix_layers(view: View, x: Tall, mixers: np.ndarray) -> Tall:
    """Σ_c A_c x mixers[c], for square `mixers`."""
    return _multiply(view, "mix-layers", _add_layers, (view.scales, lane_table(mixers)), x)


def mix_degrees(view: View, loadings: np.ndarray, factors: Handle) -> Tall:
    """(nodes x channels degrees) @ loadings, which has `MOST_MIXTURES` columns."""
    args = view.scales, lane_table(loadings)
    return _multiply(view, "degree-components", _add_degree_mixtures, args, None, factors=factors)


def layer_cores(view: View, x: Tall) -> np.ndarray:
    """xᵀ A_c x for each channel."""
    layout = _Layout(view.n_nodes, view.rows.spans, slice(None), x.width, np.float32)
    args = view.scales, x.parts, view.active_on_workers, layout
    return add_up(view.job.executor.gather(view.run("layer-cores", _cores, *args)))


def _lanes(x: Tall) -> list[slice]:
    return [slice(first, first + WIDTH) for first in range(0, x.width, WIDTH)]


def _multiply(
    view: View,
    name: str,
    add: Callable[..., None],
    args: tuple[Any, ...],
    x: Tall | None,
    columns: slice = slice(None),
    factors: Handle = UNSCALED,
    dtype: type = np.float32,
    unit: float = 1.0,
) -> Tall:
    """`unit` times what `add(block, x, y, *args)` leaves in y after all blocks."""
    width, spans = len(range(x.width)[columns]) if x else WIDTH, view.rows.spans
    nodes, layout = view.active_on_workers, _Layout(view.n_nodes, spans, columns, width, dtype)
    shares = view.run(
        name, _multiply_share, add, args, x.parts if x else [], nodes, factors, layout
    )
    # Each worker cuts up its own result, so that only the rows a peer needs travel to it.
    executor, count = view.job.executor, len(shares)
    calls = [(share, part) for part in range(len(spans)) for share in shares]
    cuts = executor.map("cut-vectors", operator.getitem, calls, view.job.places * len(spans))
    terms = [
        (cuts[part * count : (part + 1) * count], nodes, span, factors, unit)
        for part, span in enumerate(spans)
    ]
    return Tall(view.rows, executor.map("add-vectors", _finish, terms), width)


def _assemble(
    share: Share, parts: list[np.ndarray], nodes: np.ndarray, factors: np.ndarray, layout: _Layout
) -> np.ndarray:
    x = aligned_zeros(layout.n_nodes if parts else 0, padded(layout.width))

    def place(part: int) -> None:
        rows = np.require(parts[part][:, layout.columns], requirements=["C", "W"])
        products.place_rows(rows, nodes[layout.spans[part]], factors, x)

    thread_map(place, range(len(parts)), len(share.runs))
    return x


def _multiply_share(
    share: Share,
    add: Callable[..., None],
    args: tuple[Any, ...],
    parts: list[np.ndarray],
    nodes: np.ndarray,
    factors: np.ndarray,
    layout: _Layout,
) -> list[np.ndarray]:
    x = _assemble(share, parts, nodes, factors, layout)

    def accumulate(blocks: Iterator[Block]) -> np.ndarray:
        # One a thread, since a block writes to the rows of all its nodes' neighbours.
        y = aligned_zeros(layout.n_nodes, padded(layout.width), dtype=layout.dtype)
        for block in blocks:
            add(block, x, y, *args)
        return y

    sums = share.on_threads(accumulate)
    x = UNSCALED  # frees it before the result takes its place

    def collect(span: slice) -> np.ndarray:
        part: np.ndarray = np.zeros((span.stop - span.start, layout.width), layout.dtype)
        for y in sums:
            products.collect_rows(y, nodes[span], part)
        return part

    return thread_map(collect, layout.spans, len(share.runs))


def _finish(
    terms: list[np.ndarray], nodes: np.ndarray, span: slice, factors: np.ndarray, unit: float
) -> np.ndarray:
    part = total(terms)
    if not factors.size and part.dtype == np.float32:
        return part
    rows = factors[nodes[span], None] if factors.size else 1
    return np.multiply(part, np.float32(unit) * rows, dtype=np.float32)


def _cores(
    share: Share, scales: np.ndarray, parts: list[np.ndarray], nodes: np.ndarray, layout: _Layout
) -> np.ndarray:
    x = _assemble(share, parts, nodes, UNSCALED, layout)

    def of_block(block: Block) -> np.ndarray:
        cores = aligned_zeros(scales.size, layout.width, x.shape[1])
        products.add_layers(block, x, np.empty((0, 0), np.float32), scales, _NO_TABLES, cores)
        return cores[..., : layout.width].astype(float)

    return total(share.on_threads(lambda blocks: total(map(of_block, blocks))))


# Plain functions travel to workers by name. Compiled ones would travel whole, and compile again.


def _add_squares(block: Block, *args: object) -> None:
    products.add_squares(block, *args)


def _add_layers(block: Block, *args: object) -> None:
    products.add_layers(block, *args, _NO_TABLES)


def _add_degree_mixtures(block: Block, *args: object) -> None:
    degrees.add_degree_mixtures(block, *args)
