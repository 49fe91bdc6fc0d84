"""A small square picture for each of several layers, all on one axes.

One axes draws many times faster than a grid of them, and fits wherever the caller has room.
"""

from collections.abc import Sequence
from itertools import pairwise
from numbers import Integral
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection, PolyCollection

from dmlsbm.blocks.names import layer_positions
from dmlsbm.errors import InputError
from dmlsbm.plot import style

MOST_LAYERS = 12  # shown unasked
_PITCH = np.array([1.14, 1.24])  # from one tile's corner to the next; a tile's side is 1
_TILE_INCHES = 1.9
_STRIP = 0.03
_NUMBER_ROOM = 0.055  # the height of a group's number


def choose_layers(names: Sequence[Any], layers: Any) -> np.ndarray:
    """The positions of the layers to draw; by default, a few evenly spaced."""
    if layers is None:
        return style.spread(len(names), MOST_LAYERS)
    if not (chosen := layer_positions(names, layers).tolist()):
        raise InputError("There is no layer to draw. Give at least one.")
    return np.array(list(dict.fromkeys(chosen)))


def figure_size(count: int) -> tuple[float, float]:
    columns = _columns(count)
    width, height = _PITCH * (columns, -(-count // columns)) * _TILE_INCHES
    return width + 1.1, height


def lay_out(ax: Axes | None, titles: Sequence[Any]) -> tuple[Axes, np.ndarray]:
    """The axes, with y running down, and the top left corner of each titled tile."""
    ax = style.axes_or_new(ax, figure_size(len(titles)))
    rows, columns = np.divmod(np.arange(len(titles)), _columns(len(titles)))
    corners = np.column_stack([columns, rows]) * _PITCH
    for (x, y), title in zip(corners, titles, strict=True):
        text = f"layer {title}" if isinstance(title, Integral) else style.literal(title)
        ax.text(x + 0.5, y - 0.05, text, ha="center", va="bottom", fontsize=9)
    right, bottom = corners.max(axis=0) + 1.01
    ax.set(xlim=(-0.13, right), ylim=(bottom, -0.17), aspect="equal", autoscale_on=False)
    ax.set_anchor("W")  # spare width goes to the colour bar's labels
    ax.set_axis_off()
    return ax, corners


def draw_matrices(
    ax: Axes | None, titles: Sequence[Any], matrices: np.ndarray, shares: np.ndarray
) -> Axes:
    """Heat maps on one scale. Group a takes `shares[tile, a]` of the rows and of the columns."""
    ax, corners = lay_out(ax, titles)
    scale = style.weight_scale(matrices)
    strips, lines = [], []
    for (x, y), matrix, own in zip(corners, matrices, shares, strict=True):
        image = ax.imshow(
            matrix,
            extent=(x, x + 1, y + 1, y),
            origin="upper",
            interpolation_stage="data",
            **scale,
        )
        bounds = np.append(0, np.cumsum(own))
        for start, stop in pairwise(bounds):
            strip = np.array([(-_STRIP, start), (0, start), (0, stop), (-_STRIP, stop)])
            strips += [np.add(strip, (x, y)), np.add(strip[:, ::-1], (x, y))]
        for at in [*bounds, 1] if own.size <= style.DISTINCT else [0, 1]:
            lines += [[(x, y + at), (x + 1, y + at)], [(x + at, y), (x + at, y + 1)]]
        middles = y + bounds[:-1] + own / 2
        for group in style.uncrowded(middles, _NUMBER_ROOM) if x == 0 else ():
            ax.text(-0.045, middles[group], str(group), ha="right", va="center_baseline", size=7)
    groups = np.tile(np.arange(shares.shape[1]).repeat(2), len(corners))
    ax.add_collection(PolyCollection(strips, facecolors=style.colours(groups), linewidths=0))
    ax.add_collection(LineCollection(lines, colors="#999999", linewidths=0.3))
    style.add_colour_bar(ax, image, matrices, "mean weight of a pair")
    return ax


def _columns(count: int) -> int:
    if count <= 5:
        return count
    return {6: 3, 9: 5, 10: 5}.get(count, max(4, int(np.ceil(count**0.5))))
