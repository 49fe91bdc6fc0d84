"""Partitions for the search to start from. Each start yields rougher ones first."""

from collections.abc import Iterator
from functools import cached_property
from itertools import islice

import numpy as np
from scipy.special import entr

from dmlsbm.engine import progress
from dmlsbm.engine.samples import Adjacency, sample_rows, sample_square
from dmlsbm.engine.sweeps import DENSE_GROUPS
from dmlsbm.engine.tall import Tall, block_width, combine
from dmlsbm.engine.view import View
from dmlsbm.sbm import moves, settings
from dmlsbm.sbm.annealing import annealed, sharpened
from dmlsbm.sbm.counts import Prior
from dmlsbm.sbm.degrees import Correction
from dmlsbm.sbm.multilevel import multilevel
from dmlsbm.sbm.partition import Partition, Problem
from dmlsbm.spectral import embedding
from dmlsbm.spectral.eigensolver import Ritz, iterate
from dmlsbm.spectral.operators import (
    normalised_squares,
    normalised_sum,
    normalised_tile,
    warm_start,
)

_EARLY_PRODUCTS = 8  # with 16 vectors, which together cost about what the multilevel start does
_TILE_RESIDUAL = 0.3  # relative; it is enough for k-means
_ABOVE_NOISE = 1.3, 1.15, 1.05  # an eigenvalue that is clear, has come out, and is coming out


class Starts:
    """The starts of one search. They share the eigensolver's state, and can see the best so far."""

    def __init__(self, problem: Problem) -> None:
        self.problem, self.view, self.options = problem, problem.view, problem.options
        self.best: Partition | None = None
        self.ritz: Ritz | None = None
        self._outgrown = False
        self.may_miss_groups = problem.k is None
        self._width = block_width(problem.k or settings.SPECTRAL_GROUPS)
        if self._width > problem.plan.width:
            self._width = block_width(settings.SPECTRAL_GROUPS)
        self._attempts, self._levels = self._spectral_attempts(), self._multilevel_attempts()

    def __iter__(self) -> Iterator[Partition]:
        for name in ORDER:
            yield from getattr(self, name)()

    def earlier(self) -> Iterator[Partition]:
        """Where an interrupted run had got to, or else the labels that the user gave."""
        labels = self.options.checkpoint.load("labels")
        labels = self.problem.earlier if labels is None else labels
        if labels is not None and (known := self.view.is_active & (labels >= 0)).any():
            groups, numbers = np.unique(labels[known], return_inverse=True)
            if groups.size <= self.problem.most_groups:
                labels = np.full(labels.size, groups.size)
                labels[known], self.may_miss_groups = numbers, False
                yield moves.completed(self.problem, labels, groups.size)
                self.may_miss_groups = self.problem.k is None

    def sampled_spectral(self) -> Iterator[Partition]:
        """Where degrees show groups, one product sharpens them, even with a sample of the paths."""
        share = settings.PLENTY * self.problem.n / self.view.entries
        worth_it = share < 2 / 3 and self._width == block_width(1) and not self.problem.is_small
        if worth_it and _degrees_show_groups(self.view):
            yield next(self._spectral_attempts(share))

    def tile(self) -> Iterator[Partition]:
        """The same eigenvectors for a share of the nodes, whose labels then place all others."""
        problem, view = self.problem, self.view
        paths = np.square(view.totals * view.entries / view.totals.sum() / problem.n).sum()
        share = max(settings.TILE_PATHS / paths, settings.TILE_NODES / problem.n)
        affordable = min(1 / 3, problem.most_sampled_entries / view.entries)
        if share > affordable or self._width > block_width(1) or problem.is_small:
            return
        nodes = view.sample_nodes(share, problem.seed())
        operator, seed = normalised_tile(view, nodes), self.options.seed
        with progress.stage("eigenvectors"):
            for ritz in iterate(
                operator, self._width, lambda: operator.rows.random(self._width, seed)
            ):
                k = self._groups(ritz)
                if ritz.converged(problem.k or max(k - 2, 2), _TILE_RESIDUAL):
                    break
                if ritz.iterations == _EARLY_PRODUCTS:
                    return
        labels = np.full(view.n_nodes, k)
        labels[nodes] = embedding.spherical_labels(
            embedding.embed(ritz, k), k, self.options.n_init, problem.seed()
        )
        yield moves.completed(problem, labels, k)

    def early_spectral(self) -> Iterator[Partition]:
        """k-means on the leading eigenvectors of the squares, after the solver's first steps."""
        if (self.problem.k or 1) <= self._width <= 2 * block_width(1):
            for partition in self._attempts:
                yield partition
                assert self.ritz is not None
                products = self.ritz.iterations * self._width / block_width(1)
                if 2 * products > _EARLY_PRODUCTS or self._outgrown:
                    return

    def early_multilevel(self) -> Iterator[Partition]:
        """In a sparse network, Louvain's method costs less than the solver's first steps."""
        problem = self.problem
        many = problem.k is None or problem.k > settings.SPECTRAL_GROUPS
        sparse = self.view.entries < settings.PLENTY * problem.n
        if many and sparse and self.of_sum and self.of_sum.evidence > settings.DECISIVE:
            yield from self._levels

    def multilevel(self) -> Iterator[Partition]:
        """Louvain's method on the summed layers and on a sample of their squares."""
        yield from self._levels

    def _multilevel_attempts(self) -> Iterator[Partition]:
        """The squares can wait if the layers agree, and their sum shows enough groups."""
        problem, view = self.problem, self.view
        seed, found = problem.seed(), [self.of_sum]
        if (summed := self.of_sum) and summed.evidence > settings.DECISIVE:
            agree = summed.model.prior.shared and summed.model.prior.concentration == np.inf
            if agree and 2 * summed.k >= (problem.k or 0):
                found.clear()
                yield summed
        # Louvain's method finds all or nothing. Where the solver may have too few vectors, a second
        # try takes all that memory allows.
        sizes = {problem.sampled_entries}
        if (problem.k or np.inf) > self._width:
            sizes.add(problem.most_sampled_entries)
        for entries in sorted(sizes):
            if squared := self._by_louvain(sample_square(view, entries / view.entries, seed)):
                found.append(squared)
                break
        self.may_miss_groups = False
        yield from sorted(filter(None, found), key=lambda partition: -partition.evidence)

    @cached_property
    def of_sum(self) -> Partition | None:
        view, seed = self.view, self.problem.seed()
        view, chance = view.scaled(view.signs > 0), self.problem.sampled_entries / view.entries
        with progress.stage("multilevel start"):
            return self._by_louvain(sample_rows(view, view.active, chance=chance, seed=seed))

    @progress.stage("multilevel start")
    def _by_louvain(self, edges: Adjacency) -> Partition | None:
        """The finest level that fits about as well as any: merges cost less than splits."""
        problem, levels = self.problem, []
        resolution = max(np.sqrt(problem.n) / 15, 1)
        for labels, gain in multilevel(edges, resolution, problem.seed()):
            if labels.max() < problem.most_groups:
                levels.append((gain, gain - _label_cost(self.view.of_active(labels)), labels))
        paid = max((level[1] for level in levels), default=0)
        if paid > 0:
            labels = next(each[2] for each in levels if each[1] >= (1 - settings.SLIGHT) * paid)
        elif levels and problem.has_time:  # the block model may pay for them
            labels = max(levels, key=lambda level: level[0])[2]
        else:
            return None
        return problem.partition(labels, int(labels.max()) + 1)

    def spectral(self) -> Iterator[Partition]:
        """The same as `early_spectral`, until the solver has converged."""
        self.may_miss_groups = False
        yield from self._attempts

    def spectral_sum(self) -> Iterator[Partition]:
        """Where all layers agree, their sum shows groups in networks too sparse for the squares."""
        operator = normalised_sum(self.view)
        steps = embedding.eigenpairs(
            operator, self._width, self.options, "normalised-sum", by_size=True
        )
        ritz = embedding.converged(steps, self._groups(None))
        yield self._clustered(ritz, self._groups(ritz))

    def degrees(self) -> Iterator[Partition]:
        """Groups that differ only in degree, layer after layer. Other starts discount that."""
        if self.problem.degrees.evidence[Correction.NONE] < 0:
            plain = Prior(Correction.NONE, False, 0.0)
            whole = self.problem.partition(np.zeros(self.view.n_nodes, np.uint8), 1, plain)
            yield from islice(moves.split(self.problem, whole), 1)

    def annealing(self) -> Iterator[Partition]:
        """Grow groups from the little that degrees show, where the spectrum shows nothing."""
        sharp = self.best and self.best.expected_error < settings.HIGH_UNCERTAINTY
        if sharp or self.problem.degrees.concentration == np.inf:
            return
        vectors = warm_start(normalised_squares(self.view), block_width(1), self.options.seed)
        rows = combine([vectors], np.sqrt(self.problem.n / vectors.width) * np.eye(vectors.width))
        for k in [self.problem.k] if self.problem.k else settings.ANNEALED_GROUPS:
            if k <= min(self.problem.most_groups, DENSE_GROUPS):
                yield annealed(self.problem, self._by_k_means(rows, k))

    def perturbed(self) -> Iterator[Partition]:
        """The best so far with half of its labels drawn anew, while the budget lasts."""
        problem = self.problem
        for _ in range(self.options.n_init):
            if not (self.best and problem.has_budget):
                return
            labels, k = self.best.labels, self.best.k
            drawn = problem.rng.integers(2 * k, size=labels.size)
            yield problem.partition(np.where(drawn < k, drawn, labels), k)

    def note(self, best: Partition, outgrown: bool = False) -> Partition:
        if best.evidence > settings.DECISIVE:
            self.best, self._outgrown = best, outgrown
            self.options.checkpoint.save("labels", best.labels)
        return best

    def _groups(self, ritz: Ritz | None) -> int:
        """How many groups to look for. Without K, two more than the clear eigenvalues."""
        if self.problem.k:
            return min(self.problem.k, self._width)
        count = settings.SPECTRAL_GROUPS
        if ritz:
            norms = ritz.image_norms
            clear = int(np.count_nonzero(norms > _ABOVE_NOISE[0] * norms[-1]))
            # The last is taken for noise, unless it has converged too fast to be.
            if ritz.residuals[-1] > 0.3 * abs(ritz.values[-1]) or ritz.iterations > 3:
                count = min(max(clear, self.best.k if self.best else 1) + 2, count)
        return min(count, self.problem.most_groups)

    def _clustered(self, ritz: Ritz, k: int) -> Partition:
        return sharpened(self.problem, self._by_k_means(embedding.embed(ritz, k), k))

    def _by_k_means(self, rows: Tall, k: int) -> Partition:
        labels = embedding.spherical_labels(rows, k, self.options.n_init, self.problem.seed())
        return self.problem.partition(self.view.of_all_nodes(labels), k)

    def _spectral_attempts(self, share: float = 1.0) -> Iterator[Partition]:
        """Sweeps cost less than products, so labels are tried as soon as there may be signal, each
        time the products have doubled, and when all of a given K directions have come out."""
        k = self.problem.k
        due = 1 if _degrees_show_groups(self.view) else 3
        awaited = k is not None and 1 < k < self._width
        for ritz in embedding.squares_steps(self.view, self._width, self.options, share):
            self.ritz, final = ritz, embedding.is_final(ritz, k or settings.SPECTRAL_GROUPS // 2)
            emerged = awaited and k is not None and _have_emerged(ritz, k)
            if final or emerged or ritz.iterations >= due:
                yield self._clustered(ritz, self._groups(ritz))
                due, awaited = 2 * ritz.iterations + 1, awaited and not emerged
            if final:
                return


ORDER = [
    "earlier",
    "early_multilevel",
    "sampled_spectral",
    "tile",
    "early_spectral",
    "multilevel",
    "spectral",
    "spectral_sum",
    "degrees",
    "annealing",
    "perturbed",
]


@progress.stage("eigenvectors")
def eigenpairs_near(problem: Problem, partition: Partition) -> Ritz:
    """One step of the solver from the groups' indicators, where no start needed the solver."""
    view, width = problem.view, min(block_width(partition.k), problem.plan.width)
    groups = view.rows.send(view.of_active(partition.labels))
    noise = view.rows.random(width, problem.options.seed)
    first = view.rows.make("indicators", width, _add_indicators, noise, groups)
    operator = normalised_squares(
        view, settings.sampled_entries(problem.n, view.entries) / view.entries
    )
    return next(iterate(operator, width, lambda: first, may_stop_early=True))


def _label_cost(labels: np.ndarray) -> float:
    return float(labels.size * entr(np.bincount(labels) / labels.size).sum())


def _add_indicators(noise: np.ndarray, groups: np.ndarray) -> np.ndarray:
    vectors = noise.copy()
    vectors[np.arange(groups.size), groups % noise.shape[1]] += 1
    return vectors


def _have_emerged(ritz: Ritz, k: int) -> bool:
    """Whether `k` directions stand above the next. The first would do so without any groups."""
    if ritz.iterations == 1:
        return False
    heights = ritz.image_norms[1:k] / (ritz.image_norms[k] + 1e-30)
    return heights[0] > _ABOVE_NOISE[1] and heights[-1] > _ABOVE_NOISE[2]


def _degrees_show_groups(view: View) -> bool:
    """Whether nodes divide their edges among the layers in a pattern above the noise."""
    profiles = view.degree_statistics.profiles
    expected = np.outer(profiles.sum(axis=1), profiles.sum(axis=0) / profiles.sum()) + 1e-20
    residuals = (profiles - expected) / np.sqrt(expected)
    noise_edge = np.sqrt(residuals.shape).sum() ** 2  # Marchenko-Pastur
    return bool(np.linalg.eigvalsh(residuals.T @ residuals)[-1] > 1.1 * noise_edge)
