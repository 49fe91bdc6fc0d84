"""Pictures of the groups: how they tie to each other, and how their members move."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from sklearn.utils.validation import check_is_fitted

from dmlsbm.errors import InputError
from dmlsbm.memberships import group_sizes, transitions
from dmlsbm.plot import style, tiles

_MOST_POINTS = 400  # lines with more tangle, and a heat map reads better
_GAPS = 0.15  # the share of a flow chart's height that lies between its groups
_BAR = 0.06  # half a bar's width, where layers are 1 apart
_HAIRLINE = 2e-4  # of the nodes: a thinner ribbon would not show


def connectivity(model: Any, layers: Any = None, *, ax: Axes | None = None) -> Axes:
    """Each layer's K x K matrix of mean weights, B_l, as heat maps on one scale."""
    check_is_fitted(model)
    chosen = tiles.choose_layers(model.layer_names_, layers)
    matrices = model.connectivity_[chosen]
    shares = np.full(matrices.shape[:2], 1 / matrices.shape[1])
    return tiles.draw_matrices(ax, [model.layer_names_[at] for at in chosen], matrices, shares)


def within_groups(model: Any, *, ax: Axes | None = None) -> Axes:
    """The mean weight within each group, layer by layer: as lines, or as a heat map if many."""
    check_is_fitted(model)
    if hasattr(model, "receiver_labels_"):
        raise InputError(
            "Senders and receivers are in unrelated groups, so no tie is within one. Plot the "
            "connectivity instead."
        )
    within = np.diagonal(model.connectivity_, axis1=1, axis2=2).T
    k, n_layers = within.shape
    ax, label = style.axes_or_new(ax, style.WIDE), "mean weight within the group"
    if k <= style.DISTINCT and (within.size <= _MOST_POINTS or k <= 2):
        for group, colour in enumerate(style.colours(np.arange(k))):
            marks = {"marker": style.MARKERS[group], "markevery": -(-n_layers // 40)}
            ax.plot(within[group], color=colour, lw=1.3, markersize=5, label=str(group), **marks)
        ax.legend(title="group", frameon=False, fontsize=9, loc="upper left", bbox_to_anchor=(1, 1))
        ax.set_ylim(bottom=None if (within < 0).any() else 0)
        ax.set_ylabel(label)
    else:
        scale = style.weight_scale(within)
        image = ax.imshow(within, aspect="auto", interpolation="nearest", **scale)
        ticks = range(0, k, -(-k // 16))
        ax.set_yticks(ticks, map(str, ticks), fontsize=9)
        ax.set_ylabel("group")
        style.add_colour_bar(ax, image, within, label)
    style.name_layers(ax, model.layer_names_)
    return ax


def flows(model: Any, layers: Any = None, *, ax: Axes | None = None) -> Axes:
    """The groups' sizes in some layers of a `DynamicSBM`, and the nodes that move between them."""
    check_is_fitted(model)
    if model.labels_.ndim != 2:
        raise InputError("Flows need groups that change over the layers. Fit a DynamicSBM.")
    chosen = tiles.choose_layers(model.layer_names_, layers)
    labels, k = model.labels_[chosen], model.connectivity_.shape[1]
    sizes = np.array([group_sizes(row, k) for row in labels])
    height, groups = sizes.max(axis=0), np.arange(k)
    # Each group keeps its own lane, so that any slope is a move.
    tops = np.cumsum(height) - height + groups * (_GAPS * height.sum() / k)

    ax = style.axes_or_new(ax, style.WIDE)
    for step in range(len(chosen) - 1):
        moved = transitions(labels[step], labels[step + 1], k)
        ax.add_collection(_ribbons(step, moved, tops))
    steps = np.arange(len(chosen)).repeat(k)
    bars = _bands(
        steps[:, None] + [-_BAR, _BAR], np.resize(tops, steps.size)[:, None], sizes.ravel()
    )
    ax.add_collection(PolyCollection(bars, facecolors=style.colours(groups), linewidths=0))
    ax.set(xlim=(-0.2, len(chosen) - 0.8), ylim=(tops[-1] + height[-1], 0), ylabel="group")
    middles = tops + height / 2
    named = style.uncrowded(middles, tops[-1] / 20)
    ax.set_yticks(middles[named], map(str, named), fontsize=8)
    style.name_layers(ax, [model.layer_names_[at] for at in chosen])
    return ax


def _ribbons(step: int, moved: np.ndarray, tops: np.ndarray) -> PolyCollection:
    leaves = tops[:, None] + np.cumsum(moved, axis=1) - moved
    arrives = tops + np.cumsum(moved, axis=0) - moved
    sources, targets = pairs = np.nonzero(moved > _HAIRLINE * moved.sum())
    along = np.linspace(0, 1, 16)
    eased = along**2 * (3 - 2 * along)
    edges = np.outer(leaves[pairs], 1 - eased) + np.outer(arrives[pairs], eased)
    shapes = _bands(step + _BAR + along * (1 - 2 * _BAR), edges, moved[pairs])
    fills = style.colours(sources)
    fills[:, 3] = np.where(sources == targets, 0.25, 0.8)
    return PolyCollection(shapes, facecolors=fills, linewidths=0)


def _bands(x: np.ndarray, upper: np.ndarray, thickness: np.ndarray) -> Any:
    """Polygons, each of which runs along its row of `x` and `upper`, and back `thickness` below."""
    x, upper = np.broadcast_arrays(x, upper)
    lower = upper + thickness[:, None]
    return np.stack([np.hstack([x, x[:, ::-1]]), np.hstack([upper, lower[:, ::-1]])], axis=-1)
