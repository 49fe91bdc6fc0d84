"""The block model of groups whose members differ from layer to layer."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from dmlsbm.algorithms.activity import Activity
from dmlsbm.algorithms.blockmodel import BlockModel
from dmlsbm.algorithms.dynamic import chain

_TINY = 1e-30


@dataclass(frozen=True, eq=False)
class _ExposedModel(BlockModel):
    """A block model that is told how large its groups are in each channel."""

    members: np.ndarray

    @cached_property
    def exposures(self) -> np.ndarray:
        return self.members / np.maximum(self.members.sum(axis=1, keepdims=True), _TINY)


@dataclass(frozen=True, eq=False)
class PathFit:
    """Each node's group at each time, and the tallies that make its model."""

    paths: np.ndarray  # times x nodes; nodes without ties are in group 0, and counted nowhere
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
        """[t, kind, a]: the mean strength of a member of activity 1."""
        masses = self.masses * (self.members.sum() / self.masses.sum())
        return self.counts.sum(axis=3) / np.maximum(masses, _TINY)[:, None, :]

    def evidence(self, activity: Activity | None = None) -> float:
        """The log Bayes factor of these paths against a single group."""
        return self._model(activity).evidence + chain.move_evidence(self.moves)

    def tables(self) -> tuple[np.ndarray, np.ndarray]:
        """A node's log-likelihood of group a at time t, up to a constant, as two tables.

        It is weight * tables[t, kind, b, a] for each tie to group b, less activity * loads[t, a].
        """
        model, (times, kinds, k, _) = self._model(), self.counts.shape
        tables, loads = model.tables()[0], np.zeros((times, k))
        if self.activity is not Activity.NODE_AND_LAYER:
            tables = np.log(model.ratios).mT
            ends = np.einsum(
                "c,cab,cb->ca", model.totals, model.ratios, model.exposures[self.mirror]
            )
            nodes = self._weights(self.activity).sum(axis=1, keepdims=True)
            loads = ends.reshape(times, kinds, k).sum(axis=1) / np.maximum(nodes, _TINY)
        return tables.reshape(self.counts.shape), loads

    def _weights(self, activity: Activity) -> np.ndarray:
        if activity is Activity.NONE:
            return self.members
        return self.masses * (self.members.sum() / self.masses.sum())

    def _model(self, activity: Activity | None = None) -> BlockModel:
        activity = self.activity if activity is None else activity
        kinds, counts = self.counts.shape[1], self.counts.reshape(-1, self.k, self.k)
        shared = counts, self.sizes[0] + _TINY, Activity.NODE_AND_LAYER, self.mirror, kinds
        if activity is Activity.NODE_AND_LAYER:
            return BlockModel(*shared)
        return _ExposedModel(*shared, np.repeat(self._weights(activity), kinds, axis=0))


def margin(challenger: PathFit, holder: PathFit) -> float:
    """The log Bayes factor of one fit against another, on one footing."""
    activity = max(challenger.activity, holder.activity)
    return challenger.evidence(activity) - holder.evidence(activity)
