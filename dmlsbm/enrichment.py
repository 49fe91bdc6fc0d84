"""What the groups mean: the annotations that each has more of than chance would give it."""

from collections.abc import Mapping, Sequence
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse as sp
from scipy.stats import false_discovery_control, hypergeom

from dmlsbm.errors import InputError
from dmlsbm.memberships import usual_labels
from dmlsbm.sources.annotations import Sets, as_text, read_sets
from dmlsbm.sources.options import ReadOptions
from dmlsbm.wording import first_few


def enrich(
    labels: Any,
    annotations: Any,
    *,
    alpha: float = 0.05,
    min_size: int = 2,
    max_size: int | None = None,
    node_column: str | None = None,
    columns: Sequence[str] | None = None,
    separator: str | None = None,
    encoding: str = "utf-8",
    sheet: str | None = None,
    storage_options: Mapping[str, Any] | None = None,
) -> pd.DataFrame:
    """Test each group for each annotation, against all the nodes that have a group.

    The tests are one-sided and hypergeometric, with Benjamini and Hochberg's correction over all.

    Parameters
    ----------
    labels : fitted model, frame with `node` and `label`, or mapping from node to label
        Where groups change over the layers, each node counts in its commonest one.
    annotations : path, frame or mapping
        A GMT file, a table of node attributes, or a mapping from names to sets of nodes.
    alpha : float
        The false discovery rate. With 1, every pair that shares a node is listed.
    min_size, max_size : int
        Test only annotations with this many of the nodes.
    node_column, columns : str, list of str
        A table's column of node names, and those to test. By default they are the column that
        matches best, and all the others.
    separator, encoding, sheet, storage_options
        For files, as in `dmlsbm.read`.

    Returns
    -------
    A row for each significant pair, by group and then best first. A group with none has one row,
    its best, with `significant` false. `attrs` has the counts `matched`, `nodes`, `names` and
    `tests`, and `summary` says them in words.

    Examples
    --------
    >>> labels = {node: node // 10 for node in range(20)}
    >>> table = enrich(labels, {"low": range(9), "even": range(0, 20, 2)})
    >>> table[["group", "annotation", "overlap", "significant"]]
       group annotation  overlap  significant
    0      0        low        9         True
    1      1       even        5        False
    >>> print(table.attrs["summary"])
    The annotations matched 14 of the 20 nodes that have a group (they name 14).
    Nothing is significant for group 1.
    """
    if not (isinstance(alpha, Real) and 0 < alpha <= 1):
        raise InputError(f"alpha must be above 0 and at most 1; got {alpha!r}.")
    nodes, groups, group_names = _grouped_nodes(labels)
    options = ReadOptions(
        separator=separator, encoding=encoding, sheet=sheet, storage_options=storage_options
    )
    sets = read_sets(annotations, nodes, node_column, columns, options)
    membership = _membership(sets, nodes)
    sizes = membership.sum(axis=1)
    tested = np.flatnonzero((sizes >= max(min_size, 1)) & (sizes <= (max_size or nodes.size)))
    if not tested.size:
        raise InputError(
            f"No annotation has from {min_size} to {max_size or nodes.size} of the nodes; the "
            f"largest has {sizes.max()}. Change min_size or max_size."
        )

    pairs = _test_pairs(membership[tested], groups)
    pairs["significant"] = pairs["q_value"] <= alpha
    pairs = pairs[pairs["significant"] | ~pairs["group"].duplicated()]
    titles = pd.DataFrame(sets.titles, columns=["annotation", "description"]).iloc[tested]
    pairs = pairs.join(titles.reset_index(drop=True), on="set")
    everyone = pd.DataFrame({"group_size": np.bincount(groups)}).rename_axis("group").reset_index()
    table = everyone.merge(pairs, how="left", on="group")
    # A group that no annotation reaches still gets its row.
    blank = {"annotation": "", "description": "", "overlap": 0, "annotation_size": 0, "fold": 0.0}
    blank |= {"p_value": 1.0, "q_value": 1.0, "significant": False}
    table = table.fillna(blank).astype({name: type(value) for name, value in blank.items()})
    table["group"] = group_names[table["group"]]
    table = table[["group", *list(blank)[:3], "group_size", *list(blank)[3:]]]
    table.attrs = {
        "matched": np.unique(membership.indices).size,
        "nodes": nodes.size,
        "names": sets.members.nunique(),
        "tests": tested.size * group_names.size,
        "alpha": alpha,
    }
    table.attrs["summary"] = _describe(table)
    return table


def _grouped_nodes(labels: Any) -> tuple[pd.Index, np.ndarray, np.ndarray]:
    """The names of the nodes that have a group, its number from 0, and the groups' own labels."""
    if hasattr(labels, "labels_"):
        names, values = np.asarray(labels.nodes_), usual_labels(labels.labels_)
    elif isinstance(labels, pd.DataFrame) and {"node", "label"} <= set(labels.columns):
        labels = _commonest(labels) if "layer" in labels else labels
        names, values = labels["node"].to_numpy(), labels["label"].to_numpy()
    elif isinstance(labels, Mapping | pd.Series):
        series = pd.Series(labels)
        names, values = series.index.to_numpy(), series.to_numpy()
    else:
        raise InputError(
            "Labels are a fitted model, a frame with the columns node and label, or a dict from "
            "nodes to labels."
        )
    nodes = as_text(names)
    if not nodes.is_unique:
        raise InputError(f"Node {nodes[nodes.duplicated()][0]!r} has two labels. Give it one.")
    # Nodes without a group could never be drawn into one, and would inflate every test.
    grouped = ~(pd.isna(values) | pd.Series(values).isin([-1, "-1", ""]).to_numpy())
    if not grouped.any():
        raise InputError("No node has a group. Check the labels.")
    groups, group_names = pd.factorize(values[grouped], sort=True)
    return nodes[grouped], groups, group_names


def _commonest(labels: pd.DataFrame) -> pd.DataFrame:
    """`usual_labels` for a table, whose groups may have names."""
    spent = labels.value_counts(["node", "label"]).sort_index()
    return spent.sort_values(ascending=False, kind="stable").reset_index().drop_duplicates("node")


def _membership(sets: Sets, nodes: pd.Index) -> sp.csr_array:
    """Sets x nodes, with 1 for a member however often it is listed."""
    if sets.members.empty:
        raise InputError("The annotations are empty. Give sets with members, or filled columns.")
    found = nodes.get_indexer(sets.members)
    known = found >= 0
    if not known.any():
        theirs = ", ".join(map(repr, sets.members[:50].unique()[:3]))
        raise InputError(
            f"The annotations match none of the {nodes.size:,} nodes. They name {theirs}; the "
            f"network has {', '.join(map(repr, nodes[:3]))}. Use the same names, in the same "
            "letter case."
        )
    entries = np.ones(known.sum(), bool), (sets.numbers[known], found[known])
    return sp.csr_array(entries, shape=(len(sets.titles), nodes.size)).astype(np.int64)


def _test_pairs(membership: sp.csr_array, groups: np.ndarray) -> pd.DataFrame:
    """A row for each group and set that share a node, by group and then best first."""
    n, group_sizes = groups.size, np.bincount(groups)
    shared = (membership @ sp.csr_array((np.ones(n, np.int64), (np.arange(n), groups)))).tocoo()
    overlap, size, drawn = shared.data, membership.sum(axis=1)[shared.row], group_sizes[shared.col]
    # Many pairs have the same three counts, and each tail is slow to sum.
    counts, repeats = np.unique([overlap, size, drawn], axis=1, return_inverse=True)
    p_values = hypergeom.sf(counts[0] - 1, n, counts[1], counts[2]).clip(0, 1)[repeats.ravel()]
    # The pairs that share nothing have p = 1: they only add to the number of tests.
    q_values = false_discovery_control(p_values) * (np.prod(shared.shape) / shared.nnz)
    fold = overlap / drawn * (n / size)
    table = pd.DataFrame(
        {
            "group": shared.col,
            "set": shared.row,
            "overlap": overlap,
            "annotation_size": size,
            "fold": fold,
            "p_value": p_values,
            "q_value": np.minimum(q_values, 1),
        }
    )
    surprise = overlap * np.log(fold)  # ranks the p-values that are too small for a float
    return table.iloc[np.lexsort((shared.row, -surprise, p_values, shared.col))]


def _describe(table: pd.DataFrame) -> str:
    text = (
        "The annotations matched {matched:,} of the {nodes:,} nodes that have a group "
        "(they name {names:,})."
    ).format(**table.attrs)
    if lacking := table["group"][~table["significant"]].tolist():
        groups = "groups" if len(lacking) > 1 else "group"
        text += f"\nNothing is significant for {groups} {first_few(lacking)}."
    return text
