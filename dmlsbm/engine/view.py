"""A network as one fit sees it, and the passes that give its weights' and degrees' statistics."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from dmlsbm.engine.executor import Handle
from dmlsbm.engine.job import Job
from dmlsbm.engine.reweighting import Reweighting
from dmlsbm.engine.tall import Rows
from dmlsbm.errors import InputError
from dmlsbm.kernels import degrees, hashing
from dmlsbm.kernels.layout import Block

_PROFILED_NODES, _PROFILE_BINS = 4096, 256


class WeightStatistics(NamedTuple):
    """Arrays with a number for each channel, but for `active`."""

    entries: np.ndarray
    negatives: np.ndarray
    sums: np.ndarray  # Σ |scale * w|
    squares: np.ndarray  # Σ (scale * w)²
    logs: np.ndarray  # Σ log |w|, if asked for
    largest: np.ndarray  # |w|
    active: np.ndarray  # the nodes with an edge


class DegreeStatistics(NamedTuple):
    totals: np.ndarray  # each node's summed |weight|
    histograms: np.ndarray  # of the degrees in single channels: rows of channel, degree, nodes
    profiles: np.ndarray  # a sample of the active nodes x bins: their degrees
    bins: np.ndarray  # for each channel; neighbouring layers share one when there are very many


@dataclass(frozen=True, eq=False)
class View:
    """Channel c stands for the matrix `scales[c]` times its weights after `reweighting`.

    A view never changes, and each pass is a function of the view that it is given.
    """

    job: Job
    reweighting: Reweighting
    scales: np.ndarray  # a channel with 0 takes no part
    active: np.ndarray  # nor do the nodes that are not listed here
    entries: int

    @property
    def n_nodes(self) -> int:
        return self.job.blocks.n_nodes

    @property
    def n_layers(self) -> int:
        return self.job.blocks.n_layers

    @property
    def directed(self) -> bool:
        return self.job.blocks.directed

    @property
    def slices(self) -> int:
        """Channels in a layer: one for each direction and sign."""
        return self.scales.size // self.n_layers

    @property
    def passes(self) -> int:
        """How many the job has made so far, through any view."""
        return self.job.passes

    @cached_property
    def transposes(self) -> np.ndarray:
        """For each channel, the one that holds its transpose."""
        return np.arange(self.scales.size, dtype=np.uint32) ^ (self.slices // 2 * self.directed)

    @cached_property
    def signs(self) -> np.ndarray:
        return np.resize([1, -1] if self.reweighting.split_signs else [1], self.scales.size)

    @cached_property
    def is_active(self) -> np.ndarray:
        return self.of_all_nodes(np.ones(self.active.size, bool))

    @cached_property
    def degree_statistics(self) -> DegreeStatistics:
        """One pass, over the rows alone if the edges are 0/1."""
        used = self.scales.reshape(self.n_layers, -1).any(axis=1)
        rank = np.maximum(np.cumsum(used) - 1, 0)
        layer_bins = rank * min(_PROFILE_BINS // self.slices, rank[-1] + 1) // (rank[-1] + 1)
        bins = (layer_bins[:, None] * self.slices + np.arange(self.slices)).ravel()
        sample = self.sample_nodes(_PROFILED_NODES / self.active.size, 0)
        active = self.send(np.packbits(self.is_active))
        parts = self.map("node-degrees", _degrees, active, self.scales, sample, bins)
        totals, histograms, profiles = map(np.concatenate, zip(*parts, strict=True))
        return DegreeStatistics(totals, histograms, profiles, bins)

    @property
    def degrees(self) -> np.ndarray:
        return self.degree_statistics.totals

    @cached_property
    def totals(self) -> np.ndarray:
        """Each channel's summed |weight|."""
        channels, values, counts = self.degree_statistics.histograms.T
        totals = np.bincount(channels.astype(int), values * counts, self.scales.size)
        return np.maximum(totals, totals[self.transposes])  # they differ if only senders are active

    @cached_property
    def rows(self) -> Rows:
        """How a block of vectors, with a row for each active node, is divided among the workers."""
        return Rows.divide(self.job.executor, self.active.size)

    @cached_property
    def active_on_workers(self) -> Handle:
        return self.send(self.active)

    def sample_nodes(self, chances: Any, seed: int) -> np.ndarray:
        """Each active node with its chance, by a hash of its number."""
        return self.active[hashing.node_uniforms(seed, self.active) < chances]

    def scaled(self, factors: Any) -> View:
        return replace(self, scales=self.scales * factors)

    def hiding(self, seed: int | None) -> View:
        """Without the edges of a tenth of the node pairs, which `seed` draws."""
        return replace(self, reweighting=replace(self.reweighting, hiding=seed))

    def with_every_node(self) -> View:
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

    def send(self, value: Any) -> Handle:
        return self.job.executor.put(value)

    def map(self, name: str, function: Callable[..., Any], *args: Any) -> list[Any]:
        return self.job.map(name, function, *args, transform=self.reweighting or None)

    def run(self, name: str, task: Callable[..., Any], *args: Any) -> list[Handle]:
        return self.job.run(name, task, *args, transform=self.reweighting or None)


def weight_statistics(
    job: Job, reweighting: Reweighting, scales: np.ndarray, *, logs: bool = False
) -> WeightStatistics:
    """Of the channels whose scale factor is not 0."""
    parts = job.map("weight-statistics", _moments, scales, logs, transform=reweighting or None)
    moments, connected = zip(*parts, strict=True)
    active = np.flatnonzero(np.concatenate(connected)).astype(np.uint32)
    if not active.size:
        raise InputError(
            "The network has no edges to cluster by. Check the input, and any choice of layers, "
            "layer weights or threshold."
        )
    with np.errstate(over="ignore"):
        entries, negatives, sums, squares, log_sums, _ = np.sum(moments, axis=0).T
    largest = np.max(moments, axis=0)[:, 5]
    return WeightStatistics(entries, negatives, sums, squares, log_sums, largest, active)


def histogram(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The means and counts of narrow bins of the positive `values`; exact for small integers."""
    table = degrees.histograms(values.astype(np.float32), np.array([0, values.size], np.uint32))
    return table[:, 1], table[:, 2]


def flags_of(block: Block, bits: np.ndarray) -> np.ndarray:
    """The block's part of a mask over all nodes that travelled as `np.packbits`."""
    flags = np.unpackbits(bits[block.start // 8 : block.stop // 8 + 1]).view(bool)
    return flags[block.start % 8 :][: block.stop - block.start]


def _moments(block: Block, *args: Any) -> tuple[np.ndarray, np.ndarray]:
    return degrees.weight_moments(block, *args)


def _degrees(
    block: Block, active: np.ndarray, scales: np.ndarray, sample: np.ndarray, bins: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    own = sample[slice(*sample.searchsorted(np.array([block.start, block.stop], sample.dtype)))]
    slots = np.full(block.stop - block.start, -1, np.int32)
    slots[own - block.start] = np.arange(own.size)
    rows, profiles = degrees.row_degrees(block, scales), np.zeros((own.size, bins[-1] + 1), "f4")
    if not (flags := flags_of(block, active)).all():
        rows *= flags[block.row_nodes - np.uint32(block.start)]
    histograms = degrees.histograms(rows, block.channel_ptr)
    histograms[:, 0] = block.channels[histograms[:, 0].astype(int)]
    return degrees.node_degrees(block, rows, slots, bins, profiles), histograms, profiles
