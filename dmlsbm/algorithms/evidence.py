"""The log Bayes factor of a table of counts against one group, under two priors for its rates."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import gammaln

_TINY = 1e-30


def cell_evidence(counts: np.ndarray, expected: np.ndarray) -> np.ndarray:
    """Of Poisson counts whose ratio to `expected` is drawn from Gamma(1, 1), up to a constant."""
    return gammaln(counts + 1) - (counts + 1) * np.log1p(expected)


@dataclass(frozen=True, eq=False)
class Rates:
    cells: np.ndarray  # [seen or expected, c, a, b]
    undirected: bool

    @property
    def evidence(self) -> float:
        raise NotImplementedError

    def merge_gains(self, group: int) -> np.ndarray:
        """What merging each other group with `group` adds to the evidence."""
        raise NotImplementedError

    @cached_property
    def _diagonal(self) -> np.ndarray:
        return self.cells.diagonal(axis1=2, axis2=3)

    @cached_property
    def _totals(self) -> np.ndarray:
        return self.cells.sum(axis=(2, 3))[..., None]

    def _joining(self, group: int) -> np.ndarray:
        """The ties between each group and `group`, which a merge would bring inside."""
        return self.cells[:, :, group] + self.cells[..., group]

    def _once(
        self, counts: np.ndarray, expected: np.ndarray, mean: np.ndarray | int = 1
    ) -> np.ndarray:
        """Summed over channels, for cells that hold each tie twice. `mean` is the prior's."""
        if self.undirected:
            counts, expected = counts / 2, expected / 2
        evidence = cell_evidence(counts, mean * expected) + counts * np.log(mean)
        return evidence.sum(axis=0) / (1 if self.undirected else 2)

    @cached_property
    def _one_group(self) -> float:
        return self._once(self._totals[0], self._totals[0]).item()


class FreeRates(Rates):
    """A rate for each two groups."""

    @cached_property
    def evidence(self) -> float:
        between = (self._apart.sum() - self._apart.trace()) / 2
        return between + self._inside.sum() - self._one_group

    def merge_gains(self, group: int) -> np.ndarray:
        apart, inside, diagonal = self._apart, self._inside, self._diagonal
        together = cell_evidence(*self.cells + self.cells[:, :, [group]])
        outer = together.sum(axis=0) - apart - apart[group]
        gains = outer.sum(axis=1) - outer[:, group] - outer.diagonal()
        gains += self._once(*diagonal + diagonal[..., [group]] + self._joining(group))
        return gains - inside - inside[group] - (apart[group] + apart[:, group]) / 2

    @cached_property
    def _apart(self) -> np.ndarray:
        return cell_evidence(*self.cells).sum(axis=0)

    @cached_property
    def _inside(self) -> np.ndarray:
        return self._once(*self._diagonal)


class InsideRates(Rates):
    """A rate inside each group, and one between all of them.

    A small group that keeps to itself has hundreds of times the ties that chance would give it.
    So the prior's scale is that of all of a group's ties falling inside it.
    """

    @cached_property
    def evidence(self) -> float:
        return self._inside.sum() + self._once(*self._between).item() - self._one_group

    def merge_gains(self, group: int) -> np.ndarray:
        joining, inside, diagonal = self._joining(group), self._inside, self._diagonal
        ends = self._ends + self._ends[:, [group]]
        gains = (
            self._own(diagonal + diagonal[..., [group]] + joining, ends) - inside - inside[group]
        )
        left = np.maximum(self._between - joining, 0)
        return gains + self._once(*left) - self._once(*self._between)

    @cached_property
    def _ends(self) -> np.ndarray:
        return self.cells[1].sum(axis=2)

    @cached_property
    def _between(self) -> np.ndarray:
        return np.maximum(self._totals - self._diagonal.sum(axis=2, keepdims=True), 0)

    @cached_property
    def _inside(self) -> np.ndarray:
        return self._own(self._diagonal, self._ends)

    def _own(self, inside: np.ndarray, ends: np.ndarray) -> np.ndarray:
        seen, due = inside
        return self._once(seen, due, mean=np.where(due > 0, ends / (due + _TINY), 1))
