"""The report's plots, as PNG images to set in the page."""

import base64
import io
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import matplotlib.style
import numpy as np
from matplotlib.figure import Figure

from dmlsbm import plot
from dmlsbm.estimators.matrices import spectrum
from dmlsbm.network import Network
from dmlsbm.plot import style, tiles, tree

_DPI = 144  # one and a half dots to a CSS pixel
_CHEAP = 2**21  # edges, up to which more eigenvalues are worth computing


class Image(NamedTuple):
    data: str  # base 64
    width: int  # CSS pixels
    height: int


def draw_all(network: Network, model: Any) -> dict[str, Image]:
    """Each plot that this model has something for, by the name of its function."""
    tiled = tiles.figure_size(min(len(model.layer_names_), tiles.MOST_LAYERS))
    plots: dict[str, tuple[Callable[..., Any], tuple[float, float]]] = {
        "adjacency": (partial(plot.adjacency, network, model), tiled),
        "node_link": (partial(plot.node_link, network, model), tiled),
        "connectivity": (partial(plot.connectivity, model), tiled),
    }
    if len(model.layer_names_) > 1 and not hasattr(model, "receiver_labels_"):
        plots["within_groups"] = partial(plot.within_groups, model), style.WIDE
    if getattr(getattr(model, "selection_", None), "scores", None):
        plots["selection"] = partial(plot.selection, model), style.SQUARE
    if tree.has_tree(model):
        plots["dendrogram"] = partial(plot.dendrogram, model), style.WIDE
    if model.labels_.ndim == 2:
        plots["flows"] = partial(plot.flows, model), style.WIDE
    else:
        plots["scree"] = partial(plot.scree, model, _further(network, model)), style.SQUARE
        plots["embedding"] = partial(plot.embedding, model), style.SQUARE
    with matplotlib.style.context("default"):  # the page is white, whatever the user's theme
        return {name: _render(*drawing) for name, drawing in plots.items()}


def _further(network: Network, model: Any) -> np.ndarray | None:
    """Converged eigenvalues past K, if they are cheap and of the matrix that was fitted."""
    altered = (model.layers, model.layer_weights, model.threshold)
    if (
        network.n_edges > _CHEAP
        or any(setting is not None for setting in altered)
        or (model.selection_ and model.selection_.rule == "eigengap")
        or model.directions != "both"
        or model.method not in ("auto", "debiased", "squares", "sum")
    ):
        return None
    count = min(model.n_clusters_ + 6, np.count_nonzero(model.labels_ >= 0))
    return spectrum(network, int(count), model.method, tol=0.05)


def _render(draw: Callable[..., Any], size: tuple[float, float]) -> Image:
    figure, png = Figure(size, dpi=_DPI, layout="constrained"), io.BytesIO()
    draw(ax=figure.add_subplot())
    figure.savefig(png, format="png", metadata={"Software": None}, pil_kwargs={"compress_level": 3})
    return Image(base64.b64encode(png.getvalue()).decode(), *(round(96 * side) for side in size))
