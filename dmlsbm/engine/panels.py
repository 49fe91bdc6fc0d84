"""Passes that carry a panel: each worker gets one and returns one."""

import operator
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from dmlsbm.engine.executor import Handle
from dmlsbm.engine.job import Job, Share, total
from dmlsbm.engine.tall import Rows, Tall
from dmlsbm.engine.threads import thread_map
from dmlsbm.kernels import products
from dmlsbm.kernels.lanes import WIDTH, aligned_zeros, padded
from dmlsbm.kernels.layout import Block

UNSCALED = np.empty(0, np.float32)


class Panels:
    """Joins a job's blocks to tall matrices that have a row for each of `nodes`."""

    def __init__(self, job: Job, nodes: np.ndarray) -> None:
        self.job = job
        self.rows = Rows.deal(job.executor, nodes.size)
        self._shape = job.blocks.n_nodes, self.rows.spans
        self._nodes = job.executor.put(nodes)

    def multiply(
        self,
        name: str,
        add: Callable[..., None],
        x: Tall | None,
        *args: Any,
        columns: slice = slice(None),
        scale: Handle = UNSCALED,
    ) -> Tall:
        """What `add(block, x, y, *args)` leaves in the panel y after all blocks.

        Only `columns` of x are used; without x, y is one panel wide. `scale`, a number for each
        node, multiplies the rows both going in and coming out.
        """
        width = len(range(x.width)[columns]) if x else WIDTH
        inputs = x.parts if x else [], columns, width, self._nodes, scale, *self._shape
        shares = self.job.run(name, _multiply, add, args, *inputs)
        # Each worker cuts up its own result, so that only the rows a peer needs travel to it.
        executor, parts = self.job.executor, range(len(self.rows.spans))
        calls = [(share, part) for part in parts for share in shares]
        cuts = executor.map("cut-panel", operator.getitem, calls, self.job.places * len(parts))
        terms = [(cuts[part * len(shares) : (part + 1) * len(shares)],) for part in parts]
        return Tall(self.rows, executor.map("add-panels", total, terms), width)

    def sum(
        self, name: str, function: Callable[..., np.ndarray], x: Tall, *args: Any
    ) -> np.ndarray:
        """The sum of `function(block, x, *args)` over the blocks."""
        inputs = x.parts, slice(None), x.width, self._nodes, UNSCALED, *self._shape
        return total(self.job.executor.gather(self.job.run(name, _sum, function, args, *inputs)))


def _assemble(
    share: Share,
    parts: list[np.ndarray],
    columns: slice,
    width: int,
    nodes: np.ndarray,
    scale: np.ndarray,
    n_nodes: int,
    spans: list[slice],
) -> np.ndarray:
    panel = aligned_zeros(n_nodes if parts else 0, padded(width))

    def place(part: int) -> None:
        rows = np.require(parts[part][:, columns], requirements=["C", "W"])
        products.place_rows(rows, nodes[spans[part]], scale, panel)

    thread_map(place, range(len(parts)), len(share.runs))
    return panel


def _multiply(
    share: Share, add: Callable[..., None], args: tuple[Any, ...], *inputs: Any
) -> list[np.ndarray]:
    _, _, width, nodes, scale, n_nodes, spans = inputs
    x = _assemble(share, *inputs)

    def accumulate(blocks: Iterator[Block]) -> np.ndarray:
        y = aligned_zeros(n_nodes, padded(width))  # one a thread, since blocks write anywhere
        for block in blocks:
            add(block, x, y, *args)
        return y

    panels = share.on_threads(accumulate)
    x = UNSCALED  # frees the panel before the result takes its place

    def collect(span: slice) -> np.ndarray:
        part = np.zeros((span.stop - span.start, width), np.float32)
        for panel in panels:
            products.collect_rows(panel, nodes[span], scale, part)
        return part

    return thread_map(collect, spans, len(share.runs))


def _sum(
    share: Share, function: Callable[..., np.ndarray], args: tuple[Any, ...], *inputs: Any
) -> np.ndarray:
    x = _assemble(share, *inputs)
    return total(share.on_threads(lambda run: total(function(block, x, *args) for block in run)))
