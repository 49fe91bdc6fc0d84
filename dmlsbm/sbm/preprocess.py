"""Making the layers look like independent Poisson counts, whatever their weights."""

from dataclasses import replace

import numpy as np
import scipy.sparse as sp

from dmlsbm.engine import progress
from dmlsbm.engine.components import component_sizes
from dmlsbm.engine.job import Job
from dmlsbm.engine.reweighting import Reweighting
from dmlsbm.engine.samples import sample_rows
from dmlsbm.engine.thinning import Thinning
from dmlsbm.engine.view import View, weight_statistics
from dmlsbm.sbm import settings

_LEAST_DISPERSION = 1e-3  # against the mean weight; a complete 0/1 layer has none at all
_SAMPLED_ENTRIES, _FEWEST_SAMPLED = 2**15, 32  # to see how often pairs repeat; and nodes


@progress.stage("degrees")
def as_counts(
    job: Job, layers: np.ndarray, threshold: float | None, left_out: np.ndarray | None = None
) -> View:
    """Give negative edges channels of their own, bound the weights, and scale each channel so that
    its variance over the node pairs equals its mean. `layers` flags those to use, and
    `left_out` the nodes whose edges are to be ignored."""
    used = np.repeat(1.0 * layers, 1 + job.blocks.directed)
    reweighting = Reweighting(threshold, b"" if left_out is None else bytes(np.packbits(left_out)))
    found = weight_statistics(job, reweighting, used, logs=True)
    n = found.active.size
    kept = int(settings.STRONGEST * np.sqrt(n))
    dense = found.entries > max(settings.DENSE * (n - 1), 2 * kept) * n
    if (dense := dense & ((found.logs != 0) | (found.largest != 1))).any():
        reweighting = replace(reweighting, thinning=Thinning(kept * dense).measured(job))
        found = weight_statistics(job, reweighting, used, logs=True)
    if found.negatives.any():
        reweighting, used = replace(reweighting, split_signs=True), np.repeat(used, 2)
        found = weight_statistics(job, reweighting, used, logs=True)
    if found.logs.any() or found.largest.max() != 1:
        means = found.logs / np.maximum(found.entries, 1)
        view = View(job, reweighting, used, found.active, 0)
        knees = (means + means[view.transposes]) / 2 + np.log(settings.KNEE)
        reweighting = replace(reweighting, log_knees=tuple(knees.tolist()))
        found = weight_statistics(job, reweighting, used)

    filled, net = found.entries > 0, found.sums
    if reweighting.split_signs:  # a pair has one sign or the other, which adds to their contrast
        net = net - net[np.arange(net.size) ^ 1]
    entries, sums, squares = found.entries[filled], found.sums[filled], found.squares[filled]
    dispersion = squares / sums - net[filled] / (n * (n - 1.0))
    dispersion = np.maximum(dispersion, _LEAST_DISPERSION * sums / entries)
    view = View(job, reweighting, np.zeros(used.size), found.active, int(entries.sum()))
    scales = np.zeros(used.size)
    # To within a percent, which leaves the counts of sparse 0/1 layers whole, and so quicker.
    scales[filled] = 2 ** (np.rint(-64 * np.log2(dispersion)) / 64)
    return replace(view, scales=(scales + scales[view.transposes]) / 2)


def weighted(view: View, layer_weights: np.ndarray) -> View:
    """`view` with its layers weighted, and the same total."""
    if not np.ptp(layer_weights[layer_weights > 0]):
        return view
    factors = np.repeat(layer_weights / layer_weights.max(), view.slices)
    return view.scaled(factors * view.totals.sum() / (factors @ view.totals))


@progress.stage("degrees")
def without_small_components(view: View, k: int | None) -> View:
    """Set aside the components that chance leaves beside a far larger one. In a random graph those
    have about log n nodes. Each would take an eigenvector, or all would pass for one group.
    All stay if fewer than `k` nodes would."""
    most = int(np.log2(view.active.size))
    sizes = view.of_active(component_sizes(view, most))
    kept = sizes > min(most, sizes.max() // most if most else 0)
    if kept.all() or np.count_nonzero(kept) < (k or 1):
        return view
    return replace(view, active=view.active[kept])


@progress.stage("degrees")
def without_repeats(view: View, labels: np.ndarray | None = None) -> View:
    """`view` with each pair's edges discounted for being repeated in other layers or directions,
    as far as that is more frequent than the degrees, and these groups, would make it."""
    repeats = _Repeats(view, labels)
    if repeats.design_effect < settings.DESIGN_EFFECT:
        return view
    scales = tuple(view.scales.tolist())
    reweighting = replace(view.reweighting, correlation=repeats.correlation, repeat_scales=scales)
    discounted = replace(view, reweighting=reweighting)
    left = _Repeats(discounted, labels)
    # Counts that are too regular, or not regular enough, are scaled back to Poisson variance.
    kept = left.mean_weight / repeats.mean_weight
    return discounted.scaled(1 / max(kept, kept + left.design_effect - 1))


@progress.stage("degrees")
def excess_repeats(view: View, labels: np.ndarray | None = None) -> float:
    """By what share repeated pairs raise the variance, beyond what these groups would."""
    return _Repeats(view, labels).design_effect - 1


class _Repeats:
    """From a sample of nodes: the products of the weights of two edges in different channels that
    go to one neighbour, as observed, and as expected if neighbours are drawn by their degrees."""

    def __init__(self, view: View, labels: np.ndarray | None) -> None:
        chance = max(_SAMPLED_ENTRIES / view.entries, _FEWEST_SAMPLED / view.active.size)
        sample = view.sample_nodes(chance, 1)
        edges = sample_rows(view, sample)
        nodes = np.repeat(np.arange(sample.size), edges.ptr[sample + 1] - edges.ptr[sample])
        weights, degrees = edges.weights.astype(float), view.degrees.astype(float)
        if not edges.weights.size:
            self.design_effect, self.correlation, self.mean_weight = 1.0, 0.0, 1.0
            return
        labels = np.zeros(degrees.size, np.uint8) if labels is None else labels
        volumes, squares = np.bincount(labels, degrees), np.bincount(labels, degrees**2)
        groups, k = labels[edges.neighbours].astype(np.int64), volumes.size
        # Each node counts alike, or a few hubs would decide.
        shares = 1 / degrees[sample]

        def sum_of_squares(columns: np.ndarray, values: np.ndarray, by_group: bool) -> float:
            """Σ over nodes of its share times Σ over columns of (the summed values)². `by_group`,
            each is times the chance that two edges to the column's group have one end."""
            shape = sample.size, int(columns.max()) + 1
            sums = sp.csr_array((values, (nodes, columns)), shape).tocoo()
            chances = shares[sums.row]
            if by_group:
                group, node = sums.col % k, sample[sums.row]
                own = degrees[node] * (labels[node] == group)
                chances = chances * (squares[group] - own**2) / (volumes[group] - own + 1e-9) ** 2
            return float(chances @ sums.data**2)

        signs = 1 + view.reweighting.split_signs
        by_channel = edges.channels.astype(np.int64) // signs * k + groups
        single = shares[nodes] @ weights**2
        # Signed edges can also repeat in the difference between their two channels.
        signed = [weights, weights * view.signs[edges.channels]][:signs]
        observed = [sum_of_squares(edges.neighbours, each, False) - single for each in signed]
        expected = [
            sum_of_squares(groups, each, True) - sum_of_squares(by_channel, each, True)
            for each in signed
        ]
        excess = max(np.subtract(observed, expected))
        self.design_effect = float(1 + excess / sample.size)
        self.correlation = float(np.clip(excess / max(observed[0], 1e-30), 0, 1))
        self.mean_weight = float(single / sample.size)
