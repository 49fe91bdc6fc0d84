"""Pictures of the evidence: eigenvalues, the scores of each K, and the embedding."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator
from sklearn.utils.validation import check_is_fitted

from dmlsbm.errors import InputError
from dmlsbm.memberships import usual_labels
from dmlsbm.plot import style

_SCORES = {
    "split-merge": "log Bayes factor against one group",
    "eigengap": "eigenvalue K over the next",
    "planted-partition": "log-likelihood ratio against one group",
    "modularity": "weight inside groups, above chance",
    "cross-validation": "gain in held-out log-likelihood",
}
_OFF_SCALE = 2  # times the second eigenvalue
_NUMBER_ROOM = 0.07  # of the picture's side
_BADGE = {"boxstyle": "round,pad=0.15", "facecolor": "white", "linewidth": 0, "alpha": 0.85}
_BLUE, _RED, _GREY = map(tuple, style.colours(np.array([0, 2, 3])))


def scree(model: Any, eigenvalues: Any = None, *, ax: Axes | None = None) -> Axes:
    """Eigenvalues by rank, with the model's K marked.

    By default they are those that the fit computed, which stop at K if K was given. For more, and
    converged, pass `dmlsbm.spectrum(network, 2 * K)`.
    """
    check_is_fitted(model)
    if eigenvalues is None:
        chosen = getattr(model, "selection_", None)
        eigenvalues = chosen.eigenvalues if chosen else _attribute(model, "eigenvalues_")
    values, k = np.asarray(eigenvalues), model.n_clusters_
    ax = _by_k(ax, np.arange(1, values.size + 1), values, k)
    # The first mostly reflects degrees, and would flatten the drop that matters.
    if min(k, values.size - 1) > 1 and values[0] > _OFF_SCALE * (second := abs(values[1:]).max()):
        ax.set_ylim(min(0, 1.1 * values.min()), 1.3 * second)
        ax.text(1.6, 1.2 * second, f"↑ the first is {values[0]:.3g}", fontsize=9, bbox=_BADGE)
    elif values.min() >= 0:
        ax.set_ylim(bottom=0)
    ax.set(xlabel="rank", ylabel="eigenvalue")
    return ax


def selection(model: Any, *, ax: Axes | None = None) -> Axes:
    """The score of each K that was tried, by the rule that chose among them."""
    check_is_fitted(model)
    chosen = _attribute(model, "selection_")
    if chosen is None or not chosen.scores:
        raise InputError("This fit compared no values of K. Fit with n_clusters='auto'.")
    counts, scores = np.array(sorted(chosen.scores.items())).T
    ax = _by_k(ax, counts, scores, chosen.k)
    ax.set(xlabel="number of groups", ylabel=_SCORES[chosen.rule])
    return ax


def embedding(
    model: Any,
    dimensions: tuple[int, int] | None = None,
    *,
    n_nodes: int = 4000,
    random_state: Any = 0,
    ax: Axes | None = None,
) -> Axes:
    """A sample of `n_nodes` rows of the embedding, coloured by group.

    `dimensions` picks two of its columns. Two cannot tell many groups apart, so the default is the
    linear projection that puts the groups' centres on a ring.
    """
    check_is_fitted(model)
    rows, labels = _attribute(model, "embedding_"), usual_labels(model.labels_)
    rng, grouped = np.random.default_rng(random_state), np.flatnonzero(labels >= 0)
    sample = rng.choice(grouped, min(n_nodes, grouped.size), replace=False)
    groups, numbers = np.unique(labels[sample], return_inverse=True)
    means = numbers == np.arange(groups.size)[:, None]
    means = means / means.sum(axis=1, keepdims=True)
    points, titles = _project(rows[sample].astype(float), means, dimensions)

    ax = style.axes_or_new(ax, style.SQUARE)
    area = np.clip(4000 / sample.size, 3, 20)
    ax.scatter(points[:, 0], points[:, 1], area, style.colours(labels[sample]), alpha=0.7, lw=0)
    written, room = np.empty((0, 2)), np.ptp(points, axis=0) * _NUMBER_ROOM
    for group, centre in zip(groups, means @ points, strict=True):
        if not (abs(written - centre) < room).all(axis=1).any():
            ax.annotate(str(group), centre, (5, 5), textcoords="offset points", size=9, bbox=_BADGE)
            written = np.vstack([written, centre])
    ax.set(xlabel=titles[0], ylabel=titles[1])
    ax.locator_params(nbins=4)
    ax.margins(0.1)
    return ax


def _project(
    rows: np.ndarray, means: np.ndarray, dimensions: tuple[int, int] | None
) -> tuple[np.ndarray, list[str]]:
    """Two coordinates for each row, and their titles. `means @ rows` are the groups' centres."""
    width = rows.shape[1]
    if dimensions is None and width == 1:
        return np.column_stack([rows, np.arange(len(rows))]), ["column 0", "sampled node"]
    if dimensions is None and min(width, len(means)) > 2:
        # Fitted to the rows rather than the centres, it leans least on the noisy columns.
        design = np.column_stack([rows / np.abs(rows).max(), np.ones(len(rows))])
        targets = style.ring(len(means))[means.argmax(axis=0)]
        return design @ np.linalg.lstsq(design, targets)[0], ["projection 1", "projection 2"]
    columns = list(dimensions or (0, 1))
    if len(columns) != 2 or not all(0 <= column < width for column in columns):
        raise InputError(f"dimensions must be two columns from 0 to {width - 1}; got {dimensions}.")
    return rows[:, columns], [f"column {column}" for column in columns]


def _by_k(ax: Axes | None, ranks: np.ndarray, values: np.ndarray, k: int) -> Axes:
    ax = style.axes_or_new(ax, style.SQUARE)
    ax.plot(ranks, values, color=_GREY, lw=1, marker="o", markersize=4, markerfacecolor="white")
    ax.plot(ranks[ranks <= k], values[ranks <= k], "o", color=_BLUE, markersize=4)
    ax.axvline(k, color=_RED, lw=1, linestyle="--", zorder=0)
    ax.text(k, 1.01, f"K = {k}", color=_RED, ha="center", transform=ax.get_xaxis_transform())
    ax.xaxis.set_major_locator(MaxNLocator(8, integer=True, min_n_ticks=1))
    return ax


def _attribute(model: Any, name: str) -> Any:
    if not hasattr(model, name):
        raise InputError(f"A {type(model).__name__} has no {name}. Fit a MultilayerSBM.")
    return getattr(model, name)
