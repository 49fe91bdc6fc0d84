"""The tree of groups."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.ticker import NullLocator
from sklearn.utils.validation import check_is_fitted

from dmlsbm.errors import InputError
from dmlsbm.plot import style

_MOST_LEAVES, _MOST_NAMES = 400, 40


def has_tree(model: Any) -> bool:
    return hasattr(model, "cut") and model.directions == "both" and model.labels_.max() > 0


def dendrogram(model: Any, *, ax: Axes | None = None) -> Axes:
    """How the groups merge, from the finest level, or that with 400 groups, up to one.

    A merge is drawn at the number of groups that it leaves. The dashed line marks `labels_`, whose
    groups give the branches their colours and numbers.
    """
    check_is_fitted(model)
    if not has_tree(model):
        raise InputError("A tree needs a MultilayerSBM with one labelling, of two groups or more.")
    tree = model._assessment.tree
    count, answer = min(tree.merges.finest, _MOST_LEAVES), tree.answer.counts.k
    groups = tree.groups(count)
    merges = groups[tree.merges.pairs[groups.size - count :]]
    labels = np.full(groups.size + 1, -1)
    labels[tree.leaves] = model.labels_
    owners = np.full(count, -1)
    owners[groups] = labels[:-1] if answer <= count else -1

    members = {leaf: [leaf] for leaf in range(count)}
    for source, target in merges:
        members[target] += members.pop(source)
    (order,) = members.values()
    xs, ys, lines, colours = np.argsort(order).astype(float), np.full(count, count + 1.0), [], []
    middles = {label: xs[owners == label].mean() for label in np.unique(owners[owners >= 0])}
    for left, (source, target) in zip(range(count - 1, 0, -1), merges, strict=True):
        ends = [(xs[source], ys[source]), (xs[target], ys[target])]
        lines.append([ends[0], (xs[source], left), (xs[target], left), ends[1]])
        colours.append(style.colours(owners[target]) if left >= answer else "0.3")
        xs[target], ys[target] = (xs[source] + xs[target]) / 2, left

    ax = style.axes_or_new(ax, style.WIDE)
    ax.add_collection(LineCollection(lines, colors=colours, linewidths=1.2))
    ax.axhline(answer - 0.5, color="0.3", lw=1, linestyle="--")
    ax.set(xlim=(-1, count), yscale="log", ylim=(count + 1, 0.9), xlabel="group")
    levels = [k for k in tree.levels if k <= count]
    ax.set_yticks(levels, map(str, levels), fontsize=9)
    ax.set_ylabel("number of groups")
    ax.yaxis.set_minor_locator(NullLocator())
    names = sorted(middles, key=middles.__getitem__)
    places = np.array([middles[name] for name in names])
    shown = style.uncrowded(places, count / _MOST_NAMES) if names else []
    ax.set_xticks(places[shown], [str(names[at]) for at in shown], fontsize=8)
    return ax
