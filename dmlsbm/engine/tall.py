"""Tall-and-skinny matrices that stay on the workers, a range of rows on each."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import TYPE_CHECKING, Any

import numpy as np

from dmlsbm.engine.executor import Executor, Handle
from dmlsbm.kernels.hashing import noise
from dmlsbm.kernels.lanes import padded

if TYPE_CHECKING:
    import dask.array

_WORTH_A_THREAD = 4096  # rows
_CHUNK = 2048  # rows that stay in cache, and few enough for float32 sums


@dataclass(frozen=True, eq=False)
class Rows:
    """How rows are divided: part p is rows bounds[p] to bounds[p + 1], on worker p."""

    executor: Executor
    bounds: Sequence[int]

    @classmethod
    def divide(cls, executor: Executor, count: int) -> Rows:
        """Parts of whole chunks, so that the same chunks are summed whatever the workers."""
        workers, chunks = executor.workers(), -(-count // _CHUNK)
        if executor.is_cluster:
            parts = min(len(workers), chunks)
        else:
            parts = min(workers[0].threads, -(-count // _WORTH_A_THREAD))
        bounds = np.arange(parts + 1) * chunks // parts * _CHUNK
        return cls(executor, np.minimum(bounds, count).tolist())

    @property
    def count(self) -> int:
        return self.bounds[-1]

    @property
    def spans(self) -> list[slice]:
        return [slice(*ends) for ends in pairwise(self.bounds)]

    def map(self, name: str, function: Callable[..., Any], *args: Any) -> list[Handle]:
        """`function` for each part. A `Tall`, alone or in a list, arrives as that part of it,
        and this object as the part's slice of rows."""

        def part_of(arg: Any, part: int) -> Any:
            if isinstance(arg, list):
                return [part_of(item, part) for item in arg]
            if isinstance(arg, Tall):
                return arg.parts[part]
            return self.spans[part] if arg is self else arg

        calls = [tuple(part_of(list(args), part)) for part in range(len(self.bounds) - 1)]
        return self.executor.map(name, function, calls)

    def make(self, name: str, width: int, function: Callable[..., Any], *args: Any) -> Tall:
        return Tall(self, self.map(name, function, *args), width)

    def collect(self, name: str, function: Callable[..., Any], *args: Any) -> list[Any]:
        return self.executor.gather(self.map(name, function, *args))

    def send(self, array: np.ndarray) -> Tall:
        parts = [self.executor.put(array[span], place) for place, span in enumerate(self.spans)]
        return Tall(self, parts, array.shape[1] if array.ndim > 1 else 1)

    def random(self, width: int, seed: int) -> Tall:
        """Columns of about unit length, the same however the rows are divided."""
        return self.make("random-vectors", width, _random, self, width, seed, self.count**-0.5)


@dataclass(frozen=True, eq=False)
class Tall:
    rows: Rows
    parts: list[Handle]
    width: int

    def to_numpy(self) -> np.ndarray:
        return np.concatenate(self.rows.executor.gather(self.parts))

    def to_dask(self) -> dask.array.Array:
        import dask.array as da

        if not self.rows.executor.is_cluster:
            return da.concatenate(
                [da.from_array(part, part.shape, name=False) for part in self.parts]
            )
        shapes = [(size, self.width) for size in np.diff(self.rows.bounds).tolist()]
        pairs = zip(self.parts, shapes, strict=True)
        return da.concatenate([da.from_delayed(part, shape, np.float32) for part, shape in pairs])


def inner(lefts: Sequence[Tall], right: Tall) -> np.ndarray:
    """[lefts]ᵀ right, with the lefts side by side."""
    return add_up(right.rows.collect("inner-products", _inner, list(lefts), right))


def add_up(parts: Sequence[np.ndarray]) -> np.ndarray:
    """The sum of float64 sums of float32 terms, rounded so that their order leaves no trace."""
    with np.errstate(over="ignore"):
        return np.sum(parts, axis=0).astype(np.float32).astype(float)


def block_width(k: int) -> int:
    """The number of vectors to multiply by for `k` eigenpairs: whole lanes, with two to spare."""
    return padded(k + 2)


def combine(talls: Sequence[Tall], coefficients: np.ndarray) -> Tall:
    """[talls] coefficients, with the talls side by side."""
    small = np.ascontiguousarray(coefficients, np.float32)
    return talls[0].rows.make("combine-vectors", small.shape[1], _combine, list(talls), small)


def side_by_side(talls: Sequence[Tall]) -> Tall:
    if len(talls) == 1:
        return talls[0]
    width = sum(tall.width for tall in talls)
    return talls[0].rows.make("join-vectors", width, np.hstack, list(talls))


def _random(span: slice, width: int, seed: int, scale: float) -> np.ndarray:
    values = noise(seed, span.start, span.stop, width + width % 2)[:, :width]
    values *= np.float32(scale)
    return values


def _chunks(count: int) -> list[slice]:
    return [slice(first, first + _CHUNK) for first in range(0, count, _CHUNK)]


def _inner(lefts: list[np.ndarray], right: np.ndarray) -> np.ndarray:
    totals = [np.zeros((left.shape[1], right.shape[1])) for left in lefts]
    for chunk in _chunks(len(right)):
        for total, left in zip(totals, lefts, strict=True):
            total += left[chunk].T @ right[chunk]
    return np.vstack(totals)


def _combine(parts: list[np.ndarray], coefficients: np.ndarray) -> np.ndarray:
    pieces = np.split(coefficients, np.cumsum([part.shape[1] for part in parts[:-1]], dtype=int))
    result = np.empty((len(parts[0]), coefficients.shape[1]), np.float32)
    for chunk in _chunks(len(result)):
        np.matmul(parts[0][chunk], pieces[0], out=result[chunk])
        for part, piece in zip(parts[1:], pieces[1:], strict=True):
            result[chunk] += part[chunk] @ piece
    return result
