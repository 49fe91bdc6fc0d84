"""The steps of k-means on a block of vectors that stays on the workers."""

import numpy as np

from dmlsbm.engine.tall import Tall
from dmlsbm.engine.threads import thread_map
from dmlsbm.kernels import hashing
from dmlsbm.kernels.kmeans import assign_points, kmeans
from dmlsbm.kernels.lanes import lane_table
from dmlsbm.labels import compact

_SETTLED = 1e-2  # movement of the centres, where rows have about unit length
_WORTH_THREADS = 2**15  # points times groups


def sample_points(embedding: Tall, size: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """About `size` rows, and how many rows each stands for.

    Rows should have a mean squared length of 1. Half the sample goes by squared length: in
    eigenvectors, a group of any size has about the same total, so a rare one is not missed.
    """
    rows = embedding.rows
    parts = rows.collect("sample-points", _sample, rows, embedding, size / rows.count, seed)
    points, weights = map(np.concatenate, zip(*parts, strict=True))
    return points, weights


def best_centres(
    points: np.ndarray, weights: np.ndarray, k: int, n_init: int, seed: int
) -> np.ndarray:
    """The centres of the best of `n_init` runs of k-means on a sample."""
    columns = np.ascontiguousarray(points.T, np.float32)
    streams = np.random.default_rng(seed).integers(2**63, size=n_init)
    threads = None if len(points) * k > _WORTH_THREADS else 1
    runs = thread_map(lambda stream: kmeans(columns, weights, k, stream), streams, threads)
    return min(runs, key=lambda run: run[0])[1]


def nearest_centres(embedding: Tall, centres: np.ndarray) -> np.ndarray:
    return np.concatenate(embedding.rows.collect("k-means", _nearest, embedding, centres))


def lloyd(embedding: Tall, centres: np.ndarray, rounds: int) -> np.ndarray:
    """Each row's nearest centre after up to `rounds` of Lloyd's iteration on all rows.

    On a cluster this is dask-ml's k-means. In one process, importing that would take longer than
    most fits.
    """
    if embedding.rows.executor.is_cluster:
        from dask_ml.cluster import KMeans

        model = KMeans(len(centres), init=centres, max_iter=rounds, tol=_SETTLED**2)
        return compact(model.fit(embedding.to_dask()).labels_.compute(), len(centres))
    for _ in range(rounds):
        parts = embedding.rows.collect("k-means", _sums, embedding, centres)
        sums, sizes = (np.sum(each, axis=0) for each in zip(*parts, strict=True))
        moved = np.where(sizes[:, None], sums / np.maximum(sizes, 1)[:, None], centres)
        if np.linalg.norm(moved - centres) < _SETTLED:
            break
        centres = moved.astype(np.float32)
    return nearest_centres(embedding, centres)


def unit_rows(points: np.ndarray) -> np.ndarray:
    return points / np.sqrt(_squared_lengths(points) + np.float32(1e-30))[:, None]


def _squared_lengths(points: np.ndarray) -> np.ndarray:
    return np.einsum("ij,ij->i", points, points)


def _sample(
    span: slice, points: np.ndarray, share: float, seed: int
) -> tuple[np.ndarray, np.ndarray]:
    if share >= 1:
        return points, np.ones(len(points), np.float32)
    chances = np.minimum(share * (1 + _squared_lengths(points)) / 2, 1)
    chosen = hashing.node_uniforms(seed, np.arange(span.start, span.stop, dtype="u4")) < chances
    return points[chosen], 1 / chances[chosen]


def _nearest(points: np.ndarray, centres: np.ndarray) -> np.ndarray:
    return compact(assign_points(points, lane_table(centres.T), len(centres))[0], len(centres))


def _sums(points: np.ndarray, centres: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return assign_points(points, lane_table(centres.T), len(centres))[1:]
