"""A labelling with its counts and model, and the problem that it answers."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from dmlsbm.engine import sweeps
from dmlsbm.engine.counts import Counts, count_edges, recount_edges
from dmlsbm.engine.executor import Handle
from dmlsbm.engine.memory import Plan
from dmlsbm.engine.view import View
from dmlsbm.labels import compact
from dmlsbm.sbm import settings
from dmlsbm.sbm.counts import BlockCounts, Prior
from dmlsbm.sbm.degrees import Correction, DegreeModel, timing_factors
from dmlsbm.sbm.model import Model
from dmlsbm.spectral.embedding import SolverOptions


@dataclass(frozen=True, eq=False)
class Partition:
    """No group is empty. A node that is in none, as inactive nodes are, has the label k."""

    labels: np.ndarray
    raw: Counts
    model: Model
    # From the sweep that made it, if one did: each node's chance of being in another group.
    uncertainty: np.ndarray | None = None
    settled: bool = False  # another sweep would change next to nothing

    @property
    def k(self) -> int:
        return self.model.k

    @property
    def sizes(self) -> np.ndarray:
        return self.model.counts.sizes

    @property
    def evidence(self) -> float:
        return self.model.evidence

    @cached_property
    def expected_error(self) -> float:
        return 0.0 if self.uncertainty is None else self.uncertainty.sum() / self.sizes.sum()

    @property
    def margin(self) -> float:
        """By what factor the edges would have to say less for these groups not to beat chance."""
        return 1 + self.evidence / max(-self.model.counts.label_evidence, 1e-9)


@dataclass(frozen=True, eq=False)
class Problem:
    view: View
    degrees: DegreeModel
    k: int | None  # if it is given
    max_k: int
    options: SolverOptions
    plan: Plan
    earlier: np.ndarray | None = None  # labels to start from; -1 for nodes that have none
    family: type[Model] = Model
    budget: int = settings.BUDGET
    rounds: int | None = None  # of one climb, at most; by default `options.max_iter`
    first_pass: int = field(init=False)
    rng: np.random.Generator = field(init=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "first_pass", self.view.passes)
        object.__setattr__(self, "rng", np.random.default_rng(self.options.seed))

    @property
    def n(self) -> int:
        return self.view.active.size

    @cached_property
    def factors(self) -> Handle:
        if self.degrees.concentration == np.inf:
            return None
        return self.view.send(timing_factors(self.view.degrees, self.degrees.concentration))

    @cached_property
    def squared_degrees(self) -> np.ndarray:
        return self.view.degrees.astype(float) ** 2

    @property
    def has_budget(self) -> bool:
        cost = self.view.entries + settings.PASS_OVERHEAD
        return (self.view.passes - self.first_pass) * cost < self.budget

    @property
    def is_small(self) -> bool:
        """Whether the budget would pay for a round of splits, however much of it is spent."""
        return self.view.entries * settings.SPLIT_PASSES < self.budget

    @property
    def has_time(self) -> bool:
        """For starts that seldom win."""
        return self.is_small and self.has_budget

    @property
    def most_groups(self) -> int:
        """In any state that the search visits. With K given it may overshoot, and merge back."""
        return min(self.plan.max_groups, self.n)

    @property
    def sampled_entries(self) -> int:
        usual = settings.sampled_entries(self.view.n_nodes, self.view.entries)
        return min(usual, self.most_sampled_entries)

    @property
    def most_sampled_entries(self) -> int:
        """At least enough to say something of each node."""
        return min(max(self.plan.sampled_entries, 2 * self.n), self.view.entries)

    def on(self, view: View) -> Problem:
        """The same problem for another view of the network."""
        degrees = self.degrees if view is self.view else DegreeModel.of(view)
        return replace(self, view=view, degrees=degrees)

    def one_group(self) -> Partition:
        return self.partition(np.zeros(self.view.n_nodes, np.uint8), 1)

    def seed(self) -> int:
        return int(self.rng.integers(1, 2**62))

    def partition(self, labels: np.ndarray, k: int, prior: Prior | None = None) -> Partition:
        """Count the edges between groups; without a `prior`, take the likeliest."""
        labels = compact(labels, k)
        if self.n < labels.size:
            labels = np.where(self.view.is_active, labels, labels.dtype.type(k))
        return self._of(labels, count_edges(self.view, labels, k, self.factors), prior)

    def moved(self, start: Partition, labels: np.ndarray) -> Partition:
        """The same from a partition with much the same labels, under its prior."""
        raw = recount_edges(self.view, start.raw, start.labels, labels, self.factors)
        return self._of(labels, raw, start.model.prior)

    def divided(
        self, start: Partition, labels: np.ndarray, k: int, corrections: list[Correction] | None
    ) -> Partition:
        """The same for labels with new groups, under the likeliest prior with these corrections."""
        raw = start.raw._replace(edges=replace(start.raw.edges, k=k))
        if np.array_equal(start.labels, labels):  # the other tables would keep their old size
            return self.partition(labels, k)
        raw = recount_edges(self.view, raw, start.labels, labels, self.factors)
        return self._of(labels, raw, None, corrections)

    def merged(self, start: Partition, numbers: np.ndarray, model: Model) -> Partition:
        """Group a becomes `numbers[a]`, and `model` is that of the result. It takes no pass."""
        unscaled = start.raw.edges is start.model.counts.edges
        edges = model.counts.edges if unscaled else start.raw.edges.renumbered(numbers, model.k)
        raw = Counts(edges, model.counts.timing)
        return Partition(compact(np.append(numbers, model.k), model.k)[start.labels], raw, model)

    def update(
        self, labels: np.ndarray, scores: sweeps.Scores, wanted: np.ndarray, seed: int = 0
    ) -> sweeps.Sweep:
        return sweeps.update_labels(self.view, labels, scores, wanted, self.factors, seed)

    def _of(
        self,
        labels: np.ndarray,
        raw: Counts,
        prior: Prior | None,
        corrections: list[Correction] | None = None,
    ) -> Partition:
        k = raw.edges.k
        sizes = np.bincount(labels, minlength=k + 1)[:k]
        if not (kept := sizes > 0).all():
            k, sizes = int(kept.sum()), sizes[kept]
            numbers = compact(np.append(np.cumsum(kept) - kept, k), k)
            labels, raw = (
                numbers[labels],
                Counts(raw.edges.renumbered(numbers, k), raw.damped[kept]),
            )
        edges, evidence = raw.edges.scaled(self.view.scales), self.degrees.evidence
        squares = np.bincount(labels, self.squared_degrees, k + 1)[:k, None]
        counts = BlockCounts(
            edges, sizes.astype(float), squares, raw.damped, self.view.slices, evidence
        )
        model = self.family.of(counts, prior) if prior else self.family.best(counts, corrections)
        return Partition(labels, raw, model)
