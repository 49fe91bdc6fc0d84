"""The block model of groups whose members differ from layer to layer."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from dmlsbm.algorithms.activity import Activity
from dmlsbm.algorithms.blockmodel import BlockModel
from dmlsbm.algorithms.dynamic import chain

_TINY = 1e-30


@dataclass(frozen=True, eq=False, kw_only=True)
class _ExposedModel(BlockModel):
    """A block model that is told how large its groups are in each channel."""

    members: np.ndarray

    @cached_property
    def exposures(self) -> np.ndarray:
        return self.members / np.maximum(self.members.sum(axis=1, keepdims=True), _TINY)


@dataclass(frozen=True, eq=False)
class PathFit:
    """Each node's group at each time, and the tallies that make its model."""

    paths: np.ndarray  # times x nodes; nodes without ties carry any label, and count nowhere
    counts: np.ndarray  # [t, kind, a, b], as in `BlockModel`
    sizes: np.ndarray  # [t, a], absent members included
    moves: np.ndarray  # [step, a, b]
    members: np.ndarray  # [t, a]: those present
    masses: np.ndarray  # [t, a]: their summed activity
    activity: Activity
    mirror: np.ndarray

    @property
    def k(self) -> int:
        return self.sizes.shape[1]

    @property
    def degrees(self) -> np.ndarray:
        """[t, kind, a]: the mean strength of the members present."""
        return self.counts.sum(axis=3) / np.maximum(self.members, 1)[:, None, :]

    @cached_property
    def evidence(self) -> float:
        """The log Bayes factor of these paths against a single group."""
        return self.evidence_given(degrees=self.activity is not Activity.NONE)

    def evidence_given(self, *, degrees: bool) -> float:
        """With `degrees`, they are taken as given, lest slicing them pass for structure."""
        model = self._model(None if degrees else self.members)
        return model.evidence + chain.move_evidence(self.moves)

    def tables(self) -> tuple[np.ndarray, np.ndarray]:
        """A node's log-likelihood of group a at time t, up to a constant, as two tables.

        It is weight * tables[t, kind, b, a] for each tie to group b, less activity * loads[t, a].
        """
        times, kinds, k, _ = shape = self.counts.shape
        if self.activity is Activity.NODE_AND_LAYER:
            return self._model(None).tables()[0].reshape(shape), np.zeros((times, k))
        members = self.members if self.activity is Activity.NONE else self.masses
        model = self._model(members)
        ends = np.einsum("c,cab,cb->ca", model.totals, model.ratios, model.exposures[self.mirror])
        loads = ends.reshape(times, kinds, k).sum(axis=1) / (members.sum(axis=1)[:, None] + _TINY)
        return np.log(model.ratios).mT.reshape(shape), loads

    def _model(self, members: np.ndarray | None) -> BlockModel:
        """Groups draw ties in proportion to `members`, or else to their degrees in each layer."""
        kinds, counts = self.counts.shape[1], self.counts.reshape(-1, self.k, self.k)
        shared = counts, self.sizes[0] + _TINY, Activity.NODE_AND_LAYER, self.mirror, kinds
        if members is None:
            return BlockModel(*shared)
        return _ExposedModel(*shared, members=np.repeat(members, kinds, axis=0))


def margin(challenger: PathFit, holder: PathFit) -> float:
    """The log Bayes factor of one fit against another, on one footing."""
    degrees = max(challenger.activity, holder.activity) is not Activity.NONE
    return challenger.evidence_given(degrees=degrees) - holder.evidence_given(degrees=degrees)
