"""The report's tables, as plain values that the template escapes."""

from importlib.metadata import version
from typing import Any

import numpy as np
from matplotlib.colors import to_hex

from dmlsbm._version import __version__
from dmlsbm.display import network_facts
from dmlsbm.memberships import group_sizes, layers_spent, usual_labels
from dmlsbm.network import Network
from dmlsbm.plot import style
from dmlsbm.urls import shown

_TYPICAL = 6  # members named for each group
_ANNOTATIONS = 5  # listed for each group


def what_was_read(network: Network) -> dict[str, str]:
    edges = network.layer_edges
    return {
        "nodes": f"{network.n_nodes:,}",
        "layers": f"{network.n_layers:,}",
        "edges": f"{network.n_edges:,}, {'directed' if network.directed else 'undirected'}",
        "edges in a layer": f"{edges.min():,} to {edges.max():,}",
        **network_facts(network),
    }


def groups(network: Network, model: Any) -> list[dict[str, Any]]:
    labels = usual_labels(model.labels_)
    sizes = group_sizes(labels, model.connectivity_.shape[1])
    confidence = model.confidence_ if model.labels_.ndim == 1 else None
    rows = []
    for group in np.flatnonzero(sizes).tolist():
        members = np.flatnonzero(labels == group)
        if confidence is None:
            surety = typicality = layers_spent(model.labels_[:, members], group) / len(
                model.labels_
            )
        else:
            surety = confidence[members]
            typicality = np.round(surety, 2) + 0.002 * _alignment(model.embedding_[members])
        best = np.argpartition(-typicality, np.arange(min(_TYPICAL, members.size)))[:_TYPICAL]
        rows.append(
            {
                "label": group,
                "colour": to_hex(style.colours(np.array([group]))[0]),
                "size": sizes[group],
                "share": sizes[group] / labels.size,
                "surety": surety.mean(),
                "typical": network.nodes[members[best]].tolist(),
            }
        )
    return rows


def _alignment(rows: np.ndarray) -> np.ndarray:
    """The cosine between each row and their mean."""
    centre = rows.mean(axis=0, dtype=float)
    return rows @ centre / np.maximum(np.linalg.norm(rows, axis=1) * np.linalg.norm(centre), 1e-300)


def enrichment(model: Any, annotations: Any) -> dict[str, Any]:
    from dmlsbm.enrichment import enrich

    tested = "tests" in getattr(annotations, "attrs", ())
    table = annotations if tested else enrich(model, annotations)
    listed = [
        {
            "label": group,
            "best": rows[rows["significant"]].head(_ANNOTATIONS).to_dict("records"),
            "more": max(rows["significant"].sum() - _ANNOTATIONS, 0),
        }
        for group, rows in table.groupby("group")
    ]
    return {**table.attrs, "groups": listed}


def how_to_repeat(model: Any, command: str | None) -> dict[str, Any]:
    # The checkpoint changes no result, and its URL may hold credentials.
    settings = {
        name: value.tolist() if isinstance(value, np.ndarray | np.generic) else value
        for name, value in model.get_params().items()
        if name != "checkpoint"
    }
    seeded = isinstance(settings["random_state"], int)
    settings["random_state"] = settings["random_state"] if seeded else None
    arguments = "".join(f"    {name}={value!r},\n" for name, value in settings.items())
    call = f"dmlsbm.{type(model).__name__}(\n{arguments}).fit(network)"
    libraries = ("numpy", "scipy", "scikit-learn", "numba", "dask")
    return {
        "code": shown(command or call),
        "seeded": seeded,
        "versions": [f"dmlsbm {__version__}", *(f"{name} {version(name)}" for name in libraries)],
    }
