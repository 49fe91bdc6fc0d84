"""The verbs that tell about a network or its groups."""

from typing import Any

import click

from dmlsbm.command import options
from dmlsbm.command.options import COUNT, option


@click.command()
@options.inputs
@click.option("--json", "as_json", is_flag=True, help="For programs.")
@options.reading
@options.running
def info(
    inputs: tuple[str, ...], as_json: bool, reading: dict[str, Any], running: dict[str, Any]
) -> None:
    """Show what was understood of the input, layer by layer."""
    from dmlsbm.command import describing, run
    from dmlsbm.engine.layer_statistics import count_nodes
    from dmlsbm.network import read

    with run.start(running, inputs=inputs, reading=reading, other_files=["-"]) as this:
        network = read(inputs, **reading)
        nodes = count_nodes(network.contents.blocks)
        facts = this.record["network"] = describing.facts(network, nodes.n_isolated)
        if as_json:
            rows = zip(network.layer_names, network.layer_edges, nodes.layer_nodes, strict=True)
            layers = [dict(zip(("name", "n_edges", "n_nodes"), row, strict=True)) for row in rows]
            this.write_text("-", run.as_json({**facts, "layers": layers}))
        else:
            table = describing.layer_table(network, nodes_with_ties=nodes.layer_nodes)
            lines = describing.describe(network, nodes.n_isolated)
            this.write_text("-", "\n".join([*lines, "", table, ""]))


@click.command()
@click.argument("labels")
@click.argument("annotations")
@click.option("-o", "--output", default="-", metavar="FILE", help=".csv, .tsv or .parquet.")
@options.gathered(
    "tests",
    option("--alpha", type=float, help="The false discovery rate.  [default: 0.05]"),
    option("--min-size", type=COUNT, metavar="N", help="Skip annotations with fewer nodes."),
    option("--max-size", type=COUNT, metavar="N", help="Skip annotations with more nodes."),
    option("--node-column", metavar="NAME", help="The attribute table's column of node names."),
    option("--columns", type=options.names, metavar="NAME,...", help="The attributes to test."),
)
@options.gathered("reading", *options.LAYOUT)
@options.gathered("running", options.QUIET)
def enrich(
    labels: str,
    annotations: str,
    output: str,
    tests: dict[str, Any],
    reading: dict[str, Any],
    running: dict[str, Any],
) -> None:
    """List the annotations that each group has more of than chance would give it.

    LABELS is a table from `dmlsbm cluster`. ANNOTATIONS is a GMT file of sets, or a table of node
    attributes; the options on layout are about it.
    """
    from dmlsbm.command import run, tables
    from dmlsbm.enrichment import enrich

    inputs = labels, annotations
    with run.start(running, inputs=inputs, reading=reading, table_files=[output]) as this:
        table = enrich(tables.read_labels(labels, this.options), annotations, **tests, **reading)
        this.lines.append(table.attrs["summary"])
        this.write_table(output, [dict(table)])
