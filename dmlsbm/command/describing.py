"""A network in numbers and in words: what was read, and what was done to it."""

from collections.abc import Iterator, Mapping
from typing import Any

from dmlsbm.network import Network
from dmlsbm.wording import bin_length, counted

_DROPPED = {
    "zeros_dropped": "row{} of weight 0 dropped",
    "interlayer_dropped": "edge{} between layers dropped",
    "genes_dropped": "gene{} with too few ties dropped",
}
_TIES = {
    "binary": "Ties are 0/1.",
    "weights": "Ties are weighted.",
    "events": "Ties count events.",
}


def facts(network: Network, n_isolated: int) -> dict[str, Any]:
    return {
        "n_nodes": network.n_nodes,
        "n_layers": network.n_layers,
        "n_edges": network.n_edges,
        "directed": network.directed,
        "n_isolated": n_isolated,
        **network.notes,
    }


def size(network: Network) -> str:
    counts = (network.n_nodes, "node{}"), (network.n_layers, "layer{}"), (network.n_edges, "edge{}")
    return ", ".join(counted(*count) for count in counts) + " (directed)" * network.directed


def describe(network: Network, n_isolated: int) -> list[str]:
    notes = network.notes
    done = [
        counted(notes.get("rows_merged", 0), "row{} merged"),
        counted(notes.get("loops_dropped", 0), "loop{} dropped"),
        *(counted(notes[key], text) for key, text in _DROPPED.items() if notes.get(key)),
        counted(n_isolated, "isolated node{}"),
    ]
    read = [counted(notes["rows"], "row{} read")] if "rows" in notes else []
    understood = " ".join(_understood(notes))
    return [f"{size(network)}.", f"{', '.join(read + done)}.", *filter(None, [understood])]


def layer_table(network: Network, **more: Any) -> str:
    """A row a layer, with the columns `more` beside its edges."""
    names = [repr(str(name))[1:-1] for name in network.layer_names]  # no control characters
    columns = [["layer", *names]]
    for title, values in {"edges": network.layer_edges, **more}.items():
        cells = (value if isinstance(value, str) else f"{value:,}" for value in values)
        columns.append([title.replace("_", " "), *cells])
    widths = [max(map(len, column)) for column in columns]
    return "\n".join(
        "  ".join([name.ljust(widths[0]), *map(str.rjust, cells, widths[1:], strict=True)])
        for name, *cells in zip(*columns, strict=True)
    )


def _understood(notes: Mapping[str, Any]) -> Iterator[str]:
    if columns := notes.get("columns"):
        roles = ", ".join(f"{role}={name!r}" for role, name in columns.items())
        ignored = ", ".join(map(repr, notes.get("columns_ignored", ())))
        yield f"Columns: {roles}{f'; ignored: {ignored}' if ignored else ''}."
    if "ties" in notes:
        yield _TIES[notes["ties"]]
    if notes.get("mirrored"):
        yield "Each was listed both ways, and counts once."
    if "every" in notes:
        yield f"Layers are bins of {bin_length(notes['every'])}, each named by its start."
    if notes.get("bipartite"):
        yield "Sources and targets are two kinds of node."
