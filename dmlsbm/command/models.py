"""From options to an estimator, and from a fit to its table and its record."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import click

from dmlsbm.command import options
from dmlsbm.command.options import COUNT, option

if TYPE_CHECKING:
    from dmlsbm.command.tables import Columns
    from dmlsbm.network import Network

_FITTED = (
    "n_clusters verdict stability has_structure converged n_iter n_passes evidence log_likelihood "
    "degree_correction layer_names layer_importance eigenvalues window changes change_layers"
)
# Spelt out, since importing the library's would make help slow.
METHODS = "auto", "debiased", "sum", "squares", "least-squares", "weighted-sum"
RULES = "split-merge", "eigengap", "cross-validation"


def _count_or_auto(text: str) -> int | str:
    if text != "auto" and not (text.isdecimal() and int(text)):
        raise ValueError(f"{text!r} is neither 'auto' nor a whole number of 1 or more.")
    return text if text == "auto" else int(text)


def _weights(text: str) -> list[float] | dict[str, float]:
    entries = [entry.rpartition("=") for entry in options.names(text)]
    if len({equals for _, equals, _ in entries}) != 1:
        raise ValueError("give a weight for each layer, as in 1,0.5,2, or NAME=WEIGHT for some.")
    if "=" in text:
        return {name: float(weight) for name, _, weight in entries}
    return [float(weight) for *_, weight in entries]


settings = options.gathered(
    "settings",
    option(
        "-k",
        "--clusters",
        "n_clusters",
        type=_count_or_auto,
        default="auto",
        metavar="K|auto",
        help="The number of groups.  [default: auto]",
    ),
    option("--method", type=click.Choice(METHODS), help="[default: auto]"),
    option("--selection", type=click.Choice(RULES), help="How -k auto chooses."),
    option("--max-clusters", type=COUNT, metavar="K", help="The most that -k auto may choose."),
    option(
        "--layers",
        type=options.names,
        metavar="NAME,...",
        help="Use only these layers. Put double quotes round a name with a comma.",
    ),
    option("--last", type=COUNT, metavar="N", help="Use only the last N layers."),
    option(
        "--layer-weights",
        type=_weights,
        metavar="W,...|NAME=W,...",
        help="How many times each layer's ties count.",
    ),
    option("--threshold", type=float, metavar="W", help="Make ties 0/1: 1 where |weight| > W."),
    option(
        "--directions",
        type=click.Choice(["both", "separate"]),
        help="separate: label each node as a sender, and as a receiver.",
    ),
    option("--n-init", type=COUNT, metavar="N", help="Restarts of k-means and of least-squares."),
    option("--tol", type=float, help="The residual at which the eigensolver stops."),
    option("--max-iter", type=COUNT, metavar="N", help="The eigensolver's most iterations."),
    option(
        "--window", type=_count_or_auto, metavar="N|auto", help="With --dynamic: layers to pool."
    ),
    option(
        "--times",
        type=options.names,
        metavar="TIME,...",
        help="With --dynamic: when each layer was.",
    ),
    option("--checkpoint", metavar="DIR", help="A folder or URL from which a killed run resumes."),
)


def estimator(dynamic: bool, given: dict[str, Any], seed: int) -> Any:
    import dmlsbm

    model = (dmlsbm.DynamicSBM if dynamic else dmlsbm.MultilayerSBM)(random_state=seed)
    if {"layers", "last"} <= given.keys():
        raise click.UsageError("Give --layers or --last, not both.")
    given = {name: value for name, value in given.items() if (name, value) != ("method", "auto")}
    if last := given.pop("last", None):
        given["layers"] = slice(-last, None)
    if unknown := given.keys() - model.get_params().keys():
        need = "does not go with" if dynamic else "needs"
        raise click.UsageError(f"--{min(unknown).replace('_', '-')} {need} --dynamic.")
    return model.set_params(**given)


def label_table(model: Any, network: Network, confidence: bool) -> Iterator[Columns]:
    from dmlsbm.command.tables import label_columns

    more = {"confidence": model.confidence_.round(6)} if confidence else {}
    if hasattr(model, "receiver_labels_"):
        more = {"receiver_label": model.receiver_labels_, **more}
    for piece in label_columns(network.contents.compact_names(), model.layer_names_, model.labels_):
        yield {**piece, **more}


def level_table(model: Any, network: Network) -> Columns:
    """A column for each level, named by its number of groups."""
    from dmlsbm.memberships import group_sizes

    levels = {f"k{(group_sizes(level, 0) > 0).sum()}": level for level in model.levels_}
    return {"node": network.contents.compact_names(), **levels}


def facts(model: Any) -> dict[str, Any]:
    from dmlsbm.estimators.summary import status_counts
    from dmlsbm.memberships import group_sizes

    names = (name for name in _FITTED.split() if hasattr(model, f"{name}_"))
    found = {name: getattr(model, f"{name}_") for name in names}
    found["status"] = {status.name.lower(): count for status, count in status_counts(model).items()}
    if model.labels_.ndim == 1:
        found["group_sizes"] = group_sizes(model.labels_, 0)
    if choice := getattr(model, "selection_", None):
        found["selection"] = {name: getattr(choice, name) for name in ("rule", "clear", "capped")}
        found["selection"]["scores"] = {int(k): score for k, score in choice.scores.items()}
    plan = {**vars(model.plan_), "peak_bytes": model.plan_.peak_bytes}
    return {**found, "plan": plan}
