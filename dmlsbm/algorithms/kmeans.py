"""k-means on a distributed embedding: restarts on a sample, then Lloyd's rounds on all rows."""

import numpy as np

from dmlsbm.engine.tall import Tall
from dmlsbm.engine.threads import thread_map
from dmlsbm.kernels import hashing
from dmlsbm.kernels.kmeans import assign_points, kmeans
from dmlsbm.kernels.lanes import lane_table
from dmlsbm.labels import compact

_SAMPLE, _SAMPLE_A_GROUP = 2000, 100
_SETTLED = 1e-2  # movement of the centres, where rows have about unit length
_WORTH_THREADS = 2**15  # points times groups


def sample_rows(embedding: Tall, k: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Some rows, and how many rows each stands for.

    Rows should have a mean squared length of 1. Half the sample goes by squared length: in
    eigenvectors, a group of any size has about the same total, so a rare one is not missed.
    """
    share = max(_SAMPLE, _SAMPLE_A_GROUP * k) / embedding.rows.count
    parts = embedding.rows.collect("sample-rows", _sample, embedding.rows, embedding, share, seed)
    points, weights = map(np.concatenate, zip(*parts, strict=True))
    return points, weights


def best_centres(
    points: np.ndarray, weights: np.ndarray, k: int, n_init: int, seed: int
) -> np.ndarray:
    """The centres of the best of `n_init` runs on a sample."""
    columns = np.ascontiguousarray(points.T, np.float32)
    streams = np.random.default_rng(seed).integers(2**63, size=n_init)
    threads = None if len(points) * k > _WORTH_THREADS else 1
    runs = thread_map(lambda stream: kmeans(columns, weights, k, stream), streams, threads)
    return min(runs, key=lambda run: run[0])[1]


def assign(embedding: Tall, centres: np.ndarray, rounds: int) -> np.ndarray:
    """Each row's nearest centre, after up to `rounds` of Lloyd's iteration on all rows."""
    if embedding.rows.executor.is_cluster:
        return compact(_assign_with_dask_ml(embedding, centres, rounds), len(centres))
    # In one process, importing dask-ml alone would take longer than most fits.
    for _ in range(rounds):
        sums, sizes = zip(
            *embedding.rows.collect("k-means", _sums, embedding, centres), strict=True
        )
        sizes = np.sum(sizes, axis=0)[:, None]
        moved = np.where(sizes, np.sum(sums, axis=0) / np.maximum(sizes, 1), centres)
        if np.linalg.norm(moved - centres) < _SETTLED:
            break
        centres = moved.astype(np.float32)
    return nearest_of_all(embedding, centres)


def nearest_of_all(embedding: Tall, centres: np.ndarray) -> np.ndarray:
    return np.concatenate(embedding.rows.collect("k-means", nearest, embedding, centres))


def cluster(embedding: Tall, k: int, n_init: int, seed: int) -> np.ndarray:
    """Plain k-means of rows whose mean squared length is 1."""
    points, weights = sample_rows(embedding, k, seed)
    return assign(embedding, best_centres(points, weights, k, n_init, seed), rounds=20)


def nearest(points: np.ndarray, centres: np.ndarray) -> np.ndarray:
    return compact(assign_points(points, lane_table(centres.T), len(centres))[0], len(centres))


def squared_lengths(points: np.ndarray) -> np.ndarray:
    return np.einsum("ij,ij->i", points, points)


def unit_rows(points: np.ndarray) -> np.ndarray:
    return points / np.sqrt(squared_lengths(points) + np.float32(1e-30))[:, None]


def _assign_with_dask_ml(embedding: Tall, centres: np.ndarray, rounds: int) -> np.ndarray:
    from dask_ml.cluster import KMeans

    model = KMeans(len(centres), init=centres, max_iter=rounds, tol=_SETTLED**2)
    return model.fit(embedding.to_dask()).labels_.compute()


def _sample(
    span: slice, points: np.ndarray, share: float, seed: int
) -> tuple[np.ndarray, np.ndarray]:
    chances = np.minimum(share * (1 + squared_lengths(points)) / 2, 1) if share < 1 else 1
    luck = hashing.noise(seed, span.start, span.stop, 2)[:, 0] / np.float32(12**0.5) + 0.5
    chosen = np.flatnonzero(luck <= chances) if share < 1 else np.arange(len(points))
    weights = 1 / np.broadcast_to(chances, len(points))[chosen]
    return points[chosen], weights.astype(np.float32)


def _sums(points: np.ndarray, centres: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return assign_points(points, lane_table(centres.T), len(centres))[1:]
