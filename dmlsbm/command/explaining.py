"""The verbs that tell about a network or its groups."""

from typing import Any

import click

from dmlsbm.command import options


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
    from dmlsbm.execution.census import take_census
    from dmlsbm.network import read

    with run.start(running, inputs=inputs, reading=reading, other_files=["-"]) as this:
        network = read(inputs, **reading)
        census = take_census(network.contents.blocks)
        facts = this.record["network"] = describing.facts(network, census.n_isolated)
        if as_json:
            rows = zip(network.layer_names, network.layer_edges, census.layer_nodes, strict=True)
            layers = [dict(zip(("name", "n_edges", "n_nodes"), row, strict=True)) for row in rows]
            this.write_text("-", run.as_json({**facts, "layers": layers}))
        else:
            table = describing.layer_table(network, nodes_with_ties=census.layer_nodes)
            lines = describing.describe(network, census.n_isolated)
            this.write_text("-", "\n".join([*lines, "", table, ""]))
