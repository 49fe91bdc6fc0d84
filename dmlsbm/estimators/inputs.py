"""Checking what users hand to an estimator, in terms of the network it will be fitted to."""

from collections.abc import Collection
from numbers import Integral, Real
from typing import Any

import numpy as np

from dmlsbm.blocks.names import layer_positions
from dmlsbm.errors import InputError
from dmlsbm.network import Network


def check_choice(name: str, value: Any, choices: Collection[str]) -> None:
    if not isinstance(value, str) or value not in choices:
        raise InputError(f"{name} must be one of {', '.join(map(repr, choices))}; got {value!r}.")


def check_count(name: str, value: Any, most: int = 2**31, alternative: str = "") -> int:
    if not isinstance(value, Integral) or isinstance(value, bool) or not 1 <= int(value) <= most:
        bound = f"from 1 to {most:,}" if most < 2**31 else "of 1 or more"
        raise InputError(f"{name} must be {alternative}a whole number {bound}; got {value!r}.")
    return int(value)


def count_or_auto(name: str, value: Any, most: int = 2**31) -> int | None:
    if isinstance(value, str) and value == "auto":
        return None
    return check_count(name, value, most, "'auto' or ")


def check_amount(name: str, value: Any) -> float | None:
    """None, or a finite number that is not negative."""
    if value is not None and not (isinstance(value, Real) and 0 <= float(value) < np.inf):
        raise InputError(f"{name} must be None or a number of 0 or more; got {value!r}.")
    return None if value is None else float(value)


def seed_from(random_state: Any) -> int:
    """A seed from None, an integer, or either kind of NumPy generator."""
    if isinstance(random_state, np.random.RandomState):
        return int(random_state.randint(2**31))
    try:
        return int(np.random.default_rng(random_state).integers(2**31))
    except (TypeError, ValueError) as error:
        raise InputError(
            f"random_state must be None, an integer from 0, or a generator; got {random_state!r}."
        ) from error


def choose_layers(
    network: Network, layers: Any, layer_weights: Any
) -> tuple[np.ndarray, np.ndarray]:
    """The chosen layers' positions, and a weight for every layer: 0 for those not chosen."""
    chosen = layer_positions(network.layer_names, layers)
    if not chosen.size or np.unique(chosen).size < chosen.size:
        raise InputError(f"layers must name at least one layer, and each once; got {layers!r}.")

    weights = np.zeros(network.n_layers)
    weights[chosen] = 1
    if hasattr(layer_weights, "items"):
        for layer, weight in layer_weights.items():
            check_amount(f"The weight of layer {layer!r}", weight)
            weights[network.layer_index(layer)] *= weight
    elif layer_weights is not None:
        given = np.asarray(layer_weights)
        if given.shape != chosen.shape or given.dtype.kind not in "biuf":
            raise InputError(f"Got layer weights {given}; give {chosen.size} numbers, one a layer.")
        weights[chosen] = given
    if not (np.isfinite(weights) & (weights >= 0)).all() or not weights.any():
        raise InputError("Layer weights must be finite and not negative, and one must be above 0.")
    return chosen, weights


def labels_by_name(nodes: np.ndarray, names: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """For each of `nodes`, the label that goes with its name, or -1."""
    import pandas as pd

    index, wanted = pd.Index(names), pd.Index(nodes)
    if index.dtype.kind != wanted.dtype.kind:  # a file holds node 7 as the text "7"
        index, wanted = index.astype(str), wanted.astype(str)
    if not index.is_unique:
        raise InputError(f"Node {index[index.duplicated()][0]!r} has two labels. Give it one.")
    found = index.get_indexer(wanted)
    if (found < 0).all():
        raise InputError(
            f"No labelled node, such as {names[0]!r}, is in the network, which has {nodes[0]!r}. "
            "Use the same node names in both."
        )
    return np.where(found < 0, -1, labels[found])


def earlier_labels(network: Network, init: Any, most: int) -> np.ndarray:
    """A label for each node, from a fitted model, a table, a mapping or an array."""
    names = None
    if hasattr(init, "labels_"):
        names, init = init.nodes_, init.labels_
    elif hasattr(init, "columns") and {"node", "label"} <= set(init.columns):
        names, init = np.asarray(init["node"]), init["label"]
    elif hasattr(init, "items"):
        names, init = zip(*init.items(), strict=True) if len(init) else ((), ())
        names = np.fromiter(names, object)
    labels = np.asarray(init)
    if not labels.ndim or not labels.size:
        raise InputError("init must be a fitted model, a node,label table, a mapping or an array.")
    if (
        labels.ndim != 1
        or labels.dtype.kind not in "iu"
        or not -1 <= labels.min() <= labels.max() < most
    ):
        raise InputError(f"Earlier labels must be whole numbers from -1 to {most - 1}, one a node.")
    if names is not None:
        return labels_by_name(network.nodes, names, labels.astype(np.int64))
    if labels.size != network.n_nodes:
        raise InputError(
            f"Got {labels.size} earlier labels for {network.n_nodes} nodes. Give one each, or "
            "give them by node name."
        )
    return labels.astype(np.int64)


def chance_rates(network: Network, chosen: np.ndarray) -> np.ndarray | None:
    """For a co-expression network, the share of unrelated pairs that each chosen layer joins."""
    if (shares := network.notes.get("chance_shares")) is None:
        return None
    densities = network.layer_edges / max(network.n_nodes * (network.n_nodes - 1) / 2, 1)
    rates = np.zeros(network.n_layers)
    rates[chosen] = (np.maximum(shares, 1e-12) * densities)[chosen]
    return rates
