"""What the plots share. Colours repeat past ten groups, so groups also carry their numbers."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import CenteredNorm, Normalize, PowerNorm, to_rgba_array
from matplotlib.image import AxesImage

# Petroff's ten, which colour-blind readers can tell apart (arXiv:2107.02270).
_CODES = "3f90da ffa90e bd1f01 94a4a2 832db6 a96b59 e76300 b9ac70 717581 92dadd"
_PALETTE = to_rgba_array([f"#{code}" for code in _CODES.split()])
_UNGROUPED = to_rgba_array("#e4e4e4")
DISTINCT = len(_PALETTE)
MARKERS = "osD^vPX<>*"
WIDE = (9.0, 3.6)  # inches
SQUARE = (4.5, 3.6)
_SKEWED = 10  # the top of a colour scale over its median
_MOST_TICKS = 20


def axes_or_new(ax: Axes | None, size: tuple[float, float]) -> Axes:
    if ax is None:
        import matplotlib.pyplot as plt  # only here, so that a report needs no window system

        ax = plt.subplots(figsize=size, layout="constrained")[1]
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def colours(labels: np.ndarray) -> np.ndarray:
    return np.where(labels[..., None] < 0, _UNGROUPED, _PALETTE[labels % DISTINCT])


def literal(name: Any, most: int = 20) -> str:
    """A name as matplotlib must get it to show it as text: between dollars it reads formulas."""
    text = " ".join(str(name).split())
    if len(text) > most:
        text = f"{text[: most // 2]}…{text[1 - most // 2 :]}"
    return text.replace("$", r"\$")


def spread(count: int, most: int) -> np.ndarray:
    """At most `most` of `count` positions, evenly spaced from the first to the last."""
    return np.linspace(0, count - 1, min(count, most)).round().astype(int)


def uncrowded(places: np.ndarray, room: float) -> list[int]:
    """Which of the ascending `places` to write at, so that no two are within `room`."""
    kept = [0]
    for at, place in enumerate(places[1:], 1):
        if place - places[kept[-1]] >= room:
            kept.append(at)
    return kept


def name_layers(ax: Axes, names: Sequence[Any]) -> None:
    """Name as many layers as fit along the x axis, where layer l is at l."""
    ticks = range(0, len(names), -(-len(names) // _MOST_TICKS))
    texts = [literal(names[at]) for at in ticks]
    crowded = len(texts) * (max(map(len, texts)) + 1) > 9 * ax.bbox.width / ax.figure.dpi
    angle, side = (35, "right") if crowded else (0, "center")
    ax.set_xticks(ticks, texts, fontsize=9, rotation=angle, ha=side, rotation_mode="anchor")
    ax.set_xlabel("layer")


def weight_scale(values: np.ndarray) -> dict[str, Any]:
    """The `cmap` and `norm` for mean weights, such that a few heavy ones do not fade the rest."""
    sizes = np.abs(values[values != 0])
    middle, top = np.percentile(sizes, [50, 98]) if sizes.size else (1, 1)
    if (values < 0).any():
        return {"cmap": "RdBu", "norm": CenteredNorm(halfrange=top)}
    norm = PowerNorm(0.4, 0, top) if top > _SKEWED * middle else Normalize(0, top)
    return {"cmap": "bone_r", "norm": norm}


def add_colour_bar(ax: Axes, image: AxesImage, values: np.ndarray, label: str) -> None:
    extend = "max" if values.max() > image.norm.vmax else "neither"
    place = ax.inset_axes((1.015, 0.1, 0.015, 0.8))
    bar = ax.figure.colorbar(image, place, extend=extend, format="{x:.3g}")
    bar.set_label(label, fontsize=9)
    bar.ax.tick_params(labelsize=8)
    bar.ax.locator_params(nbins=4)


def ring(k: int) -> np.ndarray:
    """A point of the unit circle for each group, clockwise from the left."""
    angles = np.pi - 2 * np.pi * np.arange(k) / k
    return np.column_stack([np.cos(angles), np.sin(angles)])
