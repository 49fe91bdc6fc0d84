"""What the objective needs to know of a labelling, and the counts that it expects by chance."""

import math
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp
from scipy.special import gammaln, xlogy

from dmlsbm.engine.counts import Table
from dmlsbm.sbm import likelihood, settings
from dmlsbm.sbm.degrees import Correction

_TINY = 1e-30


class Prior(NamedTuple):
    """The discrete choices of the model. They are equally likely, and the evidence picks one."""

    correction: Correction
    shared: bool  # whether all layers have the same rates
    dispersion: float  # of the background: 0, or a power of 4 from 1/4
    concentration: float = np.inf  # of the layers about the shared rates


class Design(NamedTuple):
    """A table, with what is expected in its cells under one correction."""

    table: Table  # has every cell inside a group, even an empty one
    # [a, channel of the table, layer]. Groups a and b are expected to have the dot product of
    # their exposures, less `loops` if a = b.
    exposures: np.ndarray
    loops: np.ndarray
    expected: np.ndarray


@dataclass(frozen=True, eq=False)
class BlockCounts:
    """All that the objective needs to know of a labelling."""

    edges: Table
    sizes: np.ndarray
    squares: np.ndarray  # [a, c] or [a, 1]: the sum of the members' squared degrees
    timing: np.ndarray  # [a, c]: group a's degree in channel c, each node's times its factor
    slices: int
    degree_evidence: dict[Correction, float]
    # Where groups change from layer to layer, [a, c]: their sizes, and their members' degrees.
    members: np.ndarray | None = None
    masses: np.ndarray | None = None
    best_priors: set[Prior] = field(default_factory=set, init=False)
    fully_merged: set[tuple[str, Prior]] = field(default_factory=set, init=False)  # rule and prior
    _designs: dict[tuple[Correction, bool], Design] = field(default_factory=dict, init=False)

    @property
    def k(self) -> int:
        return self.sizes.size

    @cached_property
    def volumes(self) -> np.ndarray:
        return self.edges.degrees.sum(axis=1)

    @cached_property
    def label_evidence(self) -> float:
        """log p(labels): all lists of group sizes are equally likely, and so are their orders."""
        n, k = float(self.sizes.sum()), self.k
        sizes = math.lgamma(n) - math.lgamma(k) - math.lgamma(max(n - k, 0) + 1)
        return float(gammaln(self.sizes + 1).sum() - math.lgamma(n + 1) - sizes)

    def label_gains(self, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        """What merging each pair of groups adds to `label_evidence`."""
        sizes = self.sizes
        orders = gammaln(sizes[a] + sizes[b] + 1) - gammaln(sizes[a] + 1) - gammaln(sizes[b] + 1)
        return orders + np.log(max(sizes.sum() - self.k + 1, 1) / (self.k - 1))

    @cached_property
    def hub_price(self) -> float:
        disparity = hub_prices(self.volumes, self.sizes).sum()
        return float(disparity - hub_prices(self.volumes.sum(), self.sizes.sum()))

    @property
    def plausible_corrections(self) -> list[Correction]:
        """All but the plain model, if it trails by far more than the groups' degrees explain."""
        behind = self.degree_evidence.get(Correction.NONE, 0.0)
        explained = 2 * self.hub_price / settings.HUB_PRICE
        lead = self.degree_evidence.get(Correction.NODE, -np.inf) - behind
        hopeless = lead > 2 * explained + self.k * self.edges.transposes.size + 100
        return [each for each in self.degree_evidence if each or not hopeless]

    @cached_property
    def timing_fit(self) -> tuple[float, float]:
        """What it adds that groups have their edges in different layers, and the concentration."""
        if not self.timing.size:
            return 0.0, np.inf
        return likelihood.fit_profiles(self.timing, self.timing_shares)

    @property
    def timing_shares(self) -> np.ndarray:
        return self.timing.sum(axis=0, keepdims=True) / self.timing.sum() + _TINY

    def merged(self, numbers: np.ndarray, k: int) -> BlockCounts:
        into = sp.csc_array((np.ones(self.k), numbers, np.arange(self.k + 1)), (k, self.k))
        names = "sizes", "squares", "timing", "members", "masses"
        sums = {name: getattr(self, name) for name in names}
        sums = {name: into @ table for name, table in sums.items() if table is not None}
        return replace(self, edges=self.edges.renumbered(numbers, k), **sums)

    def design(self, correction: Correction, shared: bool) -> Design:
        if (correction, shared) not in self._designs:
            table = self._pooled if shared else self._layered
            exposures, loops = self._exposures(correction, shared)
            expected = likelihood.expected_cells(table.cells, table.transposes, exposures, loops)
            self._designs[correction, shared] = Design(table, exposures, loops, expected)
        return self._designs[correction, shared]

    def forget_designs(self, but: tuple[Correction, bool]) -> None:
        for key in self._designs.keys() - {but}:
            del self._designs[key]

    def _exposures(self, correction: Correction, shared: bool) -> tuple[np.ndarray, np.ndarray]:
        degrees = self.edges.degrees
        if correction is Correction.NONE:
            ends = self.sizes[:, None] if self.members is None else self.members
        elif correction is Correction.NODE:
            ends = self.volumes[:, None] if self.masses is None else self.masses
        else:
            ends = degrees
        totals, transposes = degrees.sum(axis=0), self.edges.transposes
        if shared and ends.shape[1] == 1:
            totals = totals.reshape(-1, self.slices).sum(axis=0)
        # A node is no neighbour of its own.
        if correction is Correction.NONE:
            loops, others = ends, ends
        else:
            others = ends[:, transposes] if ends.shape[1] > 1 else ends
            masses = self.volumes[:, None] if self.masses is None else self.masses
            loops = ends * others * self.squares / np.maximum(masses**2, _TINY)
        pairs = ends.sum(axis=0) * others.sum(axis=0) - loops.sum(axis=0)
        density = totals / np.maximum(pairs, _TINY)
        exposures, loops = ends * np.sqrt(density), loops * density
        shape = self.k, -1, self.slices if shared else totals.size
        exposures = np.ascontiguousarray(exposures.reshape(shape).mT)
        return exposures, loops.reshape(shape).sum(axis=1)

    @cached_property
    def _layered(self) -> Table:
        return _with_diagonal(self.edges, self.edges.degrees.sum(axis=0) > 0)

    @cached_property
    def _pooled(self) -> Table:
        used = self.edges.degrees.sum(axis=0).reshape(-1, self.slices).sum(axis=0) > 0
        return _with_diagonal(self.edges.pooled(self.slices), used)


def hub_prices(volumes: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    return settings.HUB_PRICE * xlogy(volumes, volumes / np.maximum(sizes, _TINY)) / 2


def _with_diagonal(table: Table, used: np.ndarray) -> Table:
    slots = np.flatnonzero(used & (np.arange(used.size) <= table.transposes)).astype(np.uint32)
    if np.count_nonzero(table.groups == table.partners) == table.k * slots.size:
        return table
    groups = np.repeat(np.arange(table.k, dtype=np.uint32), slots.size)
    empty = groups, groups, np.tile(slots, table.k), np.zeros(groups.size)
    return table + Table(*empty, table.k, table.transposes)
