"""A network as one fit sees it: which layers count, how much, and on what scale."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from dmlsbm.algorithms.reweighting import Reweighting
from dmlsbm.engine.job import Job
from dmlsbm.engine.panels import Panels
from dmlsbm.errors import InputError
from dmlsbm.kernels import degrees, repeats
from dmlsbm.kernels.layout import Block

CHEAP_ENTRIES = 2**20  # below this a pass takes about as long as the Python around it
_PROFILED_NODES = 4096
_FOLLOWED_ENTRIES, _FEWEST_FOLLOWED = 2**15, 32  # to see whether ties persist; and nodes
_PERSISTENT = 1.1
# Mean square over squared mean, above which weights get a first, second and third root. An
# exponential has 2. A tail that is known to be heavy hides outliers at less.
_HEAVY = 2.2, 1.5, 1.5
_PROFILE_BINS = 256
_LEAST_DISPERSION = 1e-3  # against the mean weight; a complete 0/1 layer has none at all


@dataclass(frozen=True, eq=False)
class Ties:
    """Channel c of `job` stands for the matrix `gains[c]` times its weights."""

    job: Job
    reweighting: Reweighting
    gains: np.ndarray
    totals: np.ndarray  # each channel's summed |weight|, times its gain
    entries: int
    active: np.ndarray  # the nodes with a tie that counts; the others take no part
    strengths: np.ndarray  # each node's summed |weight|, times the gains
    profiled: np.ndarray  # a sample of the active nodes
    profiles: np.ndarray  # their strength in each of `bins`
    bins: np.ndarray  # for each channel; neighbouring layers share one when there are very many
    followed: np.ndarray  # the few nodes from which `persistence` is known
    persistence: float  # the variance of a pair's summed ties, over that with independent layers
    roles_apart: bool = False  # each node is a copy that only sends or only receives

    @property
    def n_nodes(self) -> int:
        return self.job.blocks.n_nodes

    @property
    def cheap(self) -> bool:
        """Whether passes cost so little that there is no point in saving them."""
        return self.entries < CHEAP_ENTRIES

    @property
    def persist(self) -> bool:
        return self.persistence > _PERSISTENT

    @property
    def kinds(self) -> int:
        """Channels in a layer: one for each direction and sign."""
        return self.gains.size // self.job.blocks.n_layers

    @cached_property
    def mirror(self) -> np.ndarray:
        """For each channel, the one that holds its transpose."""
        return np.arange(self.gains.size) ^ (self.kinds // 2 if self.job.blocks.directed else 0)

    @cached_property
    def is_active(self) -> np.ndarray:
        return self.of_all_nodes(np.ones(self.active.size, bool))

    @cached_property
    def panels(self) -> Panels:
        return Panels(self.job, self.active)

    def with_every_node(self) -> "Ties":
        return replace(self, active=np.arange(self.n_nodes, dtype=np.uint32))

    def of_all_nodes(self, values: np.ndarray, fill: float = 0) -> np.ndarray:
        """Values for the active nodes, spread over all nodes."""
        if self.active.size == self.n_nodes:
            return values
        spread = np.full((self.n_nodes, *values.shape[1:]), fill, values.dtype)
        spread[self.active] = values
        return spread

    def of_active(self, values: np.ndarray) -> np.ndarray:
        return values if self.active.size == self.n_nodes else values[self.active]


def as_given(job: Job, layer_weights: np.ndarray, threshold: float | None) -> tuple[Ties, float]:
    """The layers times `layer_weights`, and the unit they are divided by to suit float32."""
    reweighting = Reweighting(threshold)
    moments, active = _census(job, reweighting, layer_weights)
    gains = np.repeat(layer_weights, job.blocks.channels_per_layer)
    entries, _, _, squares = moments.T
    unit = 2.0 ** np.round(np.log2(gains**2 @ squares / entries.sum()) / 2)
    return _survey(job, reweighting, gains / unit, moments, active), unit


def as_counts(job: Job, layer_weights: np.ndarray, threshold: float | None) -> Ties:
    """The layers made to look like Poisson counts, whatever the weights' scale and sign.

    Negative ties get channels of their own. Weights with a tail heavier than an exponential's
    are replaced by their square roots, again if need be, lest a few ties outvote the rest. Each
    channel is then scaled so that its variance over node pairs equals its mean.
    """
    reweighting = Reweighting(threshold)
    moments, active = _census(job, reweighting, layer_weights)
    if moments[:, 1].any():
        reweighting = Reweighting(split_signs=True)
        moments, _ = _census(job, reweighting, layer_weights)
    heavy = np.ones(len(moments), bool)
    for bound in _HEAVY:
        entries, _, sums, squares = moments.T
        if not (heavy := heavy & (entries * squares > bound * sums**2)).any():
            break
        powers = np.where(heavy, 0.5, 1) * (reweighting.powers or 1)
        reweighting = replace(reweighting, powers=tuple(powers.tolist()))
        moments, _ = _census(job, reweighting, layer_weights)

    entries, _, sums, squares = moments[moments[:, 0] > 0].T
    dispersion = squares / sums - sums / (active.size * (active.size - 1.0))
    gains = np.zeros(len(moments))
    gains[moments[:, 0] > 0] = 1 / np.maximum(dispersion, _LEAST_DISPERSION * sums / entries)
    gains *= np.repeat(layer_weights / layer_weights.max(), gains.size // layer_weights.size)
    return _survey(job, reweighting, gains, moments, active)


def training_ties(ties: Ties, seed: int) -> Ties:
    """`ties` with some node pairs hidden in all layers, on the same nodes and scale."""
    reweighting = replace(ties.reweighting, hiding=seed)
    layer_weights = ties.gains.reshape(-1, ties.kinds).sum(axis=1)
    moments, _ = _census(ties.job, reweighting, layer_weights)
    return _survey(ties.job, reweighting, ties.gains, moments, ties.active)


def _census(
    job: Job, reweighting: Reweighting, layer_weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    job.view(reweighting.or_none)
    used = np.repeat(layer_weights > 0, job.blocks.channels_per_layer << reweighting.split_signs)
    moments, tied = zip(*job.map("count-ties", _moments, used), strict=True)
    active = np.flatnonzero(np.concatenate(tied)).astype(np.uint32)
    if not active.size:
        raise InputError(
            "The network has no ties to cluster by. Check the input, and any choice of layers, "
            "layer weights or threshold."
        )
    return np.sum(moments, axis=0), active


def _survey(
    job: Job, reweighting: Reweighting, gains: np.ndarray, moments: np.ndarray, active: np.ndarray
) -> Ties:
    totals = gains * moments[:, 2]
    by_layer = totals.reshape(job.blocks.n_layers, -1)
    rank, kinds = np.maximum(np.cumsum(by_layer.any(axis=1)) - 1, 0), by_layer.shape[1]
    layer_bins = rank * min(_PROFILE_BINS // kinds, rank[-1] + 1) // (rank[-1] + 1)
    bins = (layer_bins[:, None] * kinds + np.arange(kinds)).ravel()
    sample = active[:: -(-active.size // _PROFILED_NODES)].astype(np.int64)
    entries = int(moments[:, 0].sum())
    n_followed = max(_FEWEST_FOLLOWED, _FOLLOWED_ENTRIES * active.size // max(entries, 1))
    followed = sample[:: -(-sample.size // n_followed)].copy()
    signs = reweighting.signs(gains.size)  # ties can also persist in the difference of two channels
    parts = job.map("node-degrees", _strengths, gains, sample, bins, followed, signs)
    strengths, profiles, repeated = map(np.concatenate, zip(*parts, strict=True))
    persistence = min(_persistence(strengths, followed, repeated), int(np.count_nonzero(totals)))
    nodes = active, strengths, sample, profiles
    return Ties(job, reweighting, gains, totals, entries, *nodes, bins, followed, persistence)


def _persistence(strengths: np.ndarray, nodes: np.ndarray, repeated: np.ndarray) -> float:
    """From how much more often `nodes` meet a partner again than its strength would explain."""
    own, squares = (
        strengths[nodes].astype(float),
        np.einsum("i,i", strengths, strengths, dtype=float),
    )
    chances = (squares - own**2) / np.maximum(strengths.sum(dtype=float) - own, 1e-30) ** 2
    excess = repeated[..., 0].sum(axis=0) - chances @ repeated[..., 1]
    return float(1 + excess.max() / max(own.sum(), 1e-30))


def _moments(block: Block, used: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return degrees.weight_moments(block, used)


def _strengths(
    block: Block,
    gains: np.ndarray,
    sample: np.ndarray,
    bins: np.ndarray,
    followed: np.ndarray,
    signs: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    own, own_followed = (
        nodes[slice(*nodes.searchsorted((block.start, block.stop)))] for nodes in (sample, followed)
    )
    slots = np.full(block.stop - block.start, -1, np.int32)
    slots[own - block.start] = np.arange(own.size)
    profiles = np.zeros((own.size, bins[-1] + 1), np.float32)
    strengths = degrees.node_strengths(block, gains, slots, bins, profiles)
    repeated = [repeats.repeated_ties(block, gains * sign, own_followed) for sign in signs]
    return strengths, profiles, np.stack(repeated, axis=1)
