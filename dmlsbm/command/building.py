"""The verbs that write a store."""

from typing import TYPE_CHECKING, Any

import click

from dmlsbm.command import options
from dmlsbm.command.options import COUNT, option
from dmlsbm.wording import counted

if TYPE_CHECKING:
    from dmlsbm.command.run import Run
    from dmlsbm.network import Network

_store = click.option("-o", "--output", required=True, metavar="STORE", help="A folder or URL.")
_overwrite = click.option("--overwrite", is_flag=True, help="Replace the store if it exists.")


@click.command()
@options.inputs
@_store
@click.option("--append", is_flag=True, help="Add layers, nodes and late events to the store.")
@_overwrite
@options.reading
@options.running
def convert(
    inputs: tuple[str, ...],
    output: str,
    append: bool,
    overwrite: bool,
    reading: dict[str, Any],
    running: dict[str, Any],
) -> None:
    """Save a network as a Zarr store, which is quick to read again."""
    if append and overwrite:
        raise click.UsageError("Give --append or --overwrite, not both.")
    from dmlsbm.command import describing, outputs, run
    from dmlsbm.network import read

    outputs.check_store(output, append or overwrite, "--append or --overwrite")
    with run.start(running, inputs=inputs, reading=reading, stores=[output]) as this:
        network = read(inputs, **reading)
        _describe(this, network)
        stored = network.to_zarr(output, append=append, overwrite=overwrite)
        added = this.record["appended"] = stored.notes.get("appended")
        if not added:
            this.lines.append(f"Wrote {output}.")
            return
        counts = (
            counted(added[f"new_{thing}s"], f"new {thing}{{}}")
            for thing in ("node", "layer", "edge")
        )
        news = "nothing, as all was appended before" if added["repeat"] else ", ".join(counts)
        this.lines.append(f"Added {news}. {output} now has {describing.size(stored)}.")


@click.command()
@_store
@click.option("--nodes", type=click.IntRange(2, 2**31 - 1), required=True, metavar="N")
@click.option("--layers", type=COUNT, required=True, metavar="L")
@click.option("-k", "--clusters", "k", type=COUNT, required=True, metavar="K", help="Equal groups.")
@click.option("--degree", type=float, required=True, metavar="D", help="The mean in each layer.")
@click.option(
    "--blocks",
    type=click.Choice(["level", "uniform"]),
    default="level",
    show_default=True,
    help="level: each group favours other partners in each layer, and degrees tell nothing. "
    "uniform: independent random densities.",
)
@click.option("--hubs", is_flag=True, help="Give the nodes heavy-tailed degrees.")
@click.option("--directed", is_flag=True, help="Draw each direction of a tie on its own.")
@click.option(
    "--drift",
    type=click.FloatRange(0, 1),
    metavar="CHANCE",
    help="That a node draws its group anew between two layers.",
)
@click.option("--truth", metavar="FILE", help="Write the planted labels.")
@options.seed
@_overwrite
@options.running
def simulate(
    output: str,
    nodes: int,
    layers: int,
    k: int,
    degree: float,
    blocks: str,
    hubs: bool,
    directed: bool,
    drift: float | None,
    truth: str | None,
    seed: int,
    overwrite: bool,
    running: dict[str, Any],
) -> None:
    """Draw a network with planted groups, block by block, into a store."""
    if k > nodes or not 0 < degree < nodes:
        raise click.UsageError("-k must be at most --nodes, and --degree between 0 and --nodes.")
    import numpy as np

    from dmlsbm.command import outputs, run, tables
    from dmlsbm.network import simulate
    from dmlsbm.sources import patterns

    outputs.check_store(output, overwrite, "--overwrite")
    with run.start(running, table_files=[truth], stores=[output]) as this:
        rng = np.random.default_rng(seed)
        if blocks == "level":
            pattern = patterns.level_blocks(layers, k, rng)
        else:
            pattern = patterns.uniform_blocks(layers, k, rng, directed=directed)
        network, labels = simulate(
            patterns.equal_sizes(nodes, k),
            patterns.with_degree(pattern, degree, nodes),
            activity=patterns.hub_activity(nodes, rng) if hubs else None,
            drift=drift,
            directed=directed,
            lazy=True,
            random_state=rng,
        )
        if truth:  # first, so that a full disk stops the run before the store changes
            this.write_table(
                truth, tables.label_columns(network.nodes, network.layer_names, labels)
            )
        _describe(this, network.to_zarr(output, overwrite=overwrite))
        this.lines.append(f"Wrote {output}.")


@click.command()
@click.argument("inputs", nargs=-1, required=True, metavar="TABLE...")
@_store
@options.gathered(
    "rule",
    option(
        "--genes", type=click.Choice(["rows", "columns"]), help="Where the genes are.  [required]"
    ),
    option("--threshold", type=float, metavar="R", help="The least correlation of a tie."),
    option("--density", type=float, metavar="SHARE", help="Or the share of gene pairs to tie."),
    option("--method", type=click.Choice(["pearson", "spearman"]), help="[default: pearson]"),
    option("--absolute/--positive", help="Whether negative correlations count.  [default: yes]"),
    option("--signed", is_flag=True, help="Give negative correlations the weight -1."),
    option("--min-degree", type=int, metavar="N", help="Drop genes with fewer ties in all."),
    option("--samples", metavar="FILE", help="A sample sheet that splits one table into layers."),
    option("--layer", metavar="COLUMN", help="The sample sheet's column of layers."),
)
@_overwrite
@options.gathered("reading", options.DECIMAL, *options.LAYOUT)
@options.running
def coexpress(
    inputs: tuple[str, ...],
    output: str,
    rule: dict[str, Any],
    overwrite: bool,
    reading: dict[str, Any],
    running: dict[str, Any],
) -> None:
    """Build a co-expression network from expression tables, one a layer."""
    if "genes" not in rule:
        raise click.UsageError("Say where the genes are: --genes rows, or --genes columns.")
    from dmlsbm.command import describing, outputs, run
    from dmlsbm.network import Network

    outputs.check_store(output, overwrite, "--overwrite")
    read = [*inputs, rule.get("samples")]
    with run.start(running, inputs=read, reading=reading, stores=[output]) as this:
        network = Network.from_correlations(list(inputs), **rule, **reading)
        _describe(this, network)
        table = describing.layer_table(
            network,
            samples=network.notes["samples"],
            unusable_genes=network.notes["genes_unusable"],
            threshold=[f"{threshold:.3f}" for threshold in network.notes["thresholds"]],
            edges_by_chance=[f"{share:.1%}" for share in network.notes["chance_shares"]],
        )
        network.to_zarr(output, overwrite=overwrite)
        this.lines += [table, f"Wrote {output}."]


def _describe(this: Run, network: Network) -> None:
    from dmlsbm.command import describing
    from dmlsbm.engine.layer_statistics import count_nodes

    n_isolated = count_nodes(network.contents.blocks).n_isolated
    this.lines[:0] = describing.describe(network, n_isolated)
    this.record["network"] = describing.facts(network, n_isolated)
