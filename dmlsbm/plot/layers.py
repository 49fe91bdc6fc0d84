"""Pictures of the network's own ties, arranged by group."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from sklearn.utils.validation import check_is_fitted

from dmlsbm.engine import pictures, progress
from dmlsbm.engine.job import Job
from dmlsbm.errors import InputError
from dmlsbm.estimators.inputs import check_count
from dmlsbm.memberships import group_sizes, usual_labels
from dmlsbm.network import Network, as_network
from dmlsbm.plot import style, tiles

_MOST_PIXELS = 1024
_MOST_TIES = 3000  # drawn in one tile; more are solid ink
_CROWD = 400  # sampled nodes, past which a tile leaves out those that have no tie in it
_GOLDEN_ANGLE = np.pi * (3 - np.sqrt(5))


def adjacency(
    network: Any,
    model: Any,
    layers: Any = None,
    *,
    pixels: int | None = None,
    ax: Axes | None = None,
) -> Axes:
    """The layers' adjacency matrices, with the nodes in order of their groups.

    `layers` are positions or names among the fitted layers; by default, up to twelve evenly spaced.
    The workers bin a large network into `pixels` a side, by default as many as its ties can fill.
    """
    network = as_network(network)
    names, positions, labels = _fitted_layers(network, model, layers)
    side = None if pixels is None else check_count("pixels", pixels, _MOST_PIXELS)
    with progress.stage("binning layers"), Job.light(network.contents.blocks) as job:
        images = pictures.binned_layers(job, positions, labels, side)
    shares = np.array([group_sizes(row, model.connectivity_.shape[1]) for row in labels])
    shares = np.broadcast_to(shares / network.n_nodes, (len(names), shares.shape[1]))
    return tiles.draw_matrices(ax, names, images, shares)


def node_link(
    network: Any,
    model: Any,
    layers: Any = None,
    *,
    n_nodes: int | None = None,
    random_state: Any = 0,
    ax: Axes | None = None,
) -> Axes:
    """A uniform sample of `n_nodes` nodes and the ties among them, in one layout for all layers.

    Each group has a place on a ring: a layout by forces would hide groups that avoid their own.
    A node that changes group keeps its place and changes colour. Weights and arrows are not drawn.
    """
    network, rng = as_network(network), np.random.default_rng(random_state)
    names, positions, labels = _fitted_layers(network, model, layers)
    size = None if n_nodes is None else check_count("n_nodes", n_nodes)
    with progress.stage("sampling layers"), Job.light(network.contents.blocks) as job:
        sample = pictures.sampled_layers(job, positions, size, rng)
    k = model.connectivity_.shape[1]
    places, signposts = _ring_layout(usual_labels(model.labels_[..., sample.nodes]), k, rng)
    labels = np.broadcast_to(labels[:, sample.nodes], (len(names), sample.nodes.size))

    ax, corners = tiles.lay_out(ax, names)
    for corner, ties, own in zip(corners, sample.ties, labels, strict=True):
        ties, at = rng.permutation(ties)[:_MOST_TIES], places + corner
        ax.add_collection(LineCollection(at[ties], colors=_tie_colours(*own[ties.T]), lw=0.5))
        shown = np.unique(ties) if len(at) > _CROWD else np.arange(len(at))
        area = np.clip(600 / min(len(at), _CROWD), 1, 16)
        ax.scatter(at[shown, 0], at[shown, 1], area, style.colours(own[shown]), lw=0, zorder=3)
    for group in range(0, k, -(-k // 30)):
        ax.annotate(str(group), signposts[group], ha="center", va="center", fontsize=7)
    if sample.nodes.size < network.n_nodes:
        note = f"a sample of {sample.nodes.size:,} of the {network.n_nodes:,} nodes"
        ax.text(1, 0, note, transform=ax.transAxes, ha="right", va="top", fontsize=8)
    return ax


def check_same_nodes(network: Network, model: Any) -> None:
    check_is_fitted(model)
    if model.labels_.shape[-1] != network.n_nodes or not (
        set(model.layer_names_) <= set(network.layer_names)
        and np.array_equal(model.nodes_, network.nodes)
    ):
        raise InputError(
            "The model was fitted to other nodes or layers than this network's. Give the network "
            "that was fitted."
        )


def _fitted_layers(
    network: Network, model: Any, layers: Any
) -> tuple[list[Any], np.ndarray, np.ndarray]:
    """The layers' names, their places in the network, and a row of labels for each or all."""
    check_same_nodes(network, model)
    chosen = tiles.choose_layers(model.layer_names_, layers)
    names, known = [model.layer_names_[at] for at in chosen], network.layer_names
    labels = model.labels_[None] if model.labels_.ndim == 1 else model.labels_[chosen]
    return names, np.array([known.index(name) for name in names]), labels


def _tie_colours(sources: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """Ties within a group are short and easily missed, so they get its colour and more ink."""
    inside = sources == targets
    colours = style.colours(sources) * inside[:, None]
    opacity = np.clip(50 / max(inside.size, 1), 0.04, 0.5)
    colours[:, 3] = np.where(inside, min(0.3 + 2 * opacity, 1), opacity)
    return colours


def _ring_layout(
    labels: np.ndarray, k: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Places in the unit square for the nodes, a disc a group, and for the groups' numbers."""
    gap = np.sin(np.pi / k) * 0.8 if k > 1 else 1e3  # a disc's radius over the ring's
    radius = 0.44 / (1 + gap)
    centres = radius * np.vstack([style.ring(k), [0, 0]]) * (1, -1)  # the last is for label -1
    places, sizes = np.empty((labels.size, 2)), np.bincount(labels + 1)
    for group in np.unique(labels):
        members = rng.permutation(np.flatnonzero(labels == group))
        steps = np.arange(members.size)  # as a sunflower packs its seeds
        seeds = np.sqrt(steps / sizes.max()) * np.exp(1j * _GOLDEN_ANGLE * steps) * radius * gap
        places[members] = centres[group] + np.column_stack([seeds.real, seeds.imag])
    return 0.5 + places, 0.5 + 0.485 * style.ring(k) * (1, -1)
