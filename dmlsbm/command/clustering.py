"""The verb that finds groups."""

import csv
from typing import TYPE_CHECKING, Any

import click

from dmlsbm.command import options
from dmlsbm.command.options import COUNT, option
from dmlsbm.errors import InputError

if TYPE_CHECKING:
    from dmlsbm.network import Network

METHODS = "auto", "debiased", "sum", "squares", "least-squares", "weighted-sum"
RULES = "split-merge", "eigengap", "cross-validation"


def _groups(text: str) -> int | str:
    if text != "auto" and not (text.isdecimal() and int(text)):
        raise ValueError(f"{text!r} is neither 'auto' nor a whole number of 1 or more.")
    return text if text == "auto" else int(text)


def _names(text: str) -> list[str]:
    return next(csv.reader([text], skipinitialspace=True))


def _weights(text: str) -> list[float] | dict[str, float]:
    entries = [entry.rpartition("=") for entry in _names(text)]
    if len({equals for _, equals, _ in entries}) != 1:
        raise ValueError("give a weight for each layer, as in 1,0.5,2, or NAME=WEIGHT for some.")
    if "=" in text:
        return {name: float(weight) for name, _, weight in entries}
    return [float(weight) for *_, weight in entries]


_model = options.gathered(
    "settings",
    option(
        "-k",
        "--clusters",
        "n_clusters",
        type=_groups,
        default="auto",
        metavar="K|auto",
        help="The number of groups.  [default: auto]",
    ),
    option("--method", type=click.Choice(METHODS), help="[default: auto]"),
    option("--selection", type=click.Choice(RULES), help="How -k auto chooses."),
    option("--max-clusters", type=COUNT, metavar="K", help="The most that -k auto may choose."),
    option("--layers", type=_names, metavar="NAME,...", help="Use only these layers."),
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
    option("--checkpoint", metavar="DIR", help="A folder or URL from which a killed run resumes."),
)


@click.command()
@options.inputs
@click.option("-o", "--output", default="-", metavar="FILE", help="Labels: .csv, .tsv or .parquet.")
@_model
@options.seed
@click.option("--init", metavar="FILE", help="Earlier labels, to start from and keep numbers of.")
@click.option("--confidence", is_flag=True, help="Add each node's probability of its group.")
@click.option("--dry-run", is_flag=True, help="Print the memory plan, and stop.")
@options.reading
@options.running
def cluster(
    inputs: tuple[str, ...],
    output: str,
    settings: dict[str, Any],
    seed: int,
    init: str | None,
    confidence: bool,
    dry_run: bool,
    reading: dict[str, Any],
    running: dict[str, Any],
) -> None:
    """Find the groups that the layers share.

    INPUT is edge tables, matrix files, folders, globs or URLs, or one store. The labels go to
    standard output unless -o names a file.
    """
    if {"layers", "last"} <= settings.keys():
        raise click.UsageError("Give --layers or --last, not both.")
    from dmlsbm.command import describing, run, tables
    from dmlsbm.estimators.multilayer import MultilayerSBM
    from dmlsbm.network import read

    output = "-" if dry_run else output
    with run.start(running, inputs=[*inputs, init], reading=reading, table_files=[output]) as this:
        earlier = tables.read_labels(init, this.options) if init else None
        network = read(inputs, **reading)
        model = MultilayerSBM(**_by_position(network, settings), random_state=seed)
        if dry_run:
            this.write_text("-", f"{describing.size(network)}\n{model.plan(network)}\n")
            return
        model.fit(network, init=earlier)
        n_isolated = int((model.labels_ < 0).sum())
        this.lines += [*describing.describe(network, n_isolated), model.summary()]
        this.record |= {"network": describing.facts(network, n_isolated), "fit": _facts(model)}
        columns = {"node": network.contents.compact_names(), "label": model.labels_}
        if model.directions == "separate":
            columns["receiver_label"] = model.receiver_labels_
        if confidence:
            columns["confidence"] = model.confidence_.round(6)
        this.write_table(output, [columns])


def _by_position(network: "Network", settings: dict[str, Any]) -> dict[str, Any]:
    """The estimator's parameters. On a command line a layer is always named, even by a number."""
    positions = {str(name): at for at, name in enumerate(network.layer_names)}

    def position(name: str) -> int:
        if name not in positions:
            some = ", ".join(map(repr, list(positions)[:8])) + ", ..." * (len(positions) > 8)
            raise InputError(f"There is no layer {name!r}. The layers are {some}.")
        return positions[name]

    settings = dict(settings)
    if "layers" in settings:
        settings["layers"] = list(map(position, settings["layers"]))
    if "last" in settings:
        settings["layers"] = slice(-settings.pop("last"), None)
    if isinstance(weights := settings.get("layer_weights"), dict):
        settings["layer_weights"] = {position(name): weight for name, weight in weights.items()}
    return settings


def _facts(model: Any) -> dict[str, Any]:
    import numpy as np

    names = "n_clusters converged n_iter n_passes has_structure evidence log_likelihood"
    names += " degree_correction layer_names layer_importance eigenvalues"
    facts = {name: getattr(model, f"{name}_") for name in names.split()}
    facts["group_sizes"] = np.bincount(model.labels_[model.labels_ >= 0])
    if choice := model.selection_:
        scores = {int(k): score for k, score in choice.scores.items()}
        facts["selection"] = {"rule": choice.rule, "scores": scores, "clear": choice.clear}
        facts["selection"]["capped"] = choice.capped
    return {**facts, "plan": {**vars(model.plan_), "peak_bytes": model.plan_.peak_bytes}}
