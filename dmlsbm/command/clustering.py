"""The verb that finds groups."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import click

from dmlsbm.command import models, options


@click.command()
@options.inputs
@click.option("-o", "--output", default="-", metavar="FILE", help="Labels: .csv, .tsv or .parquet.")
@models.settings
@options.seed
@click.option("--init", metavar="FILE", help="Earlier labels, to start from and keep numbers of.")
@click.option("--confidence", is_flag=True, help="Add each node's probability of its group.")
@click.option("--levels", metavar="FILE", help="Write nested labels, from coarse to fine.")
@click.option("--dynamic", is_flag=True, help="Let nodes change groups from layer to layer.")
@click.option("--moves", metavar="FILE", help="With --dynamic: write the moves between groups.")
@click.option("--report", metavar="FILE.html", help="Write a page that shows the fit.")
@click.option("--annotations", metavar="FILE", help="For the report: GMT sets or node attributes.")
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
    levels: str | None,
    dynamic: bool,
    moves: str | None,
    report: str | None,
    annotations: str | None,
    dry_run: bool,
    reading: dict[str, Any],
    running: dict[str, Any],
) -> None:
    """Find the groups that the layers share.

    INPUT is edge tables, matrix files, folders, globs or URLs, or one store. The labels go to
    standard output unless -o names a file.
    """
    if dynamic and (init or confidence or levels):
        raise click.UsageError("--init, --confidence and --levels do not go with --dynamic.")
    if moves and not dynamic:
        raise click.UsageError("--moves needs --dynamic.")
    if annotations and not report:
        raise click.UsageError("--annotations needs --report. For a table, use `dmlsbm enrich`.")
    with _importing():
        from dmlsbm.command import describing, run, tables
        from dmlsbm.network import read

        if report:
            from dmlsbm.report import render_report  # now, in case its libraries are missing
        model = models.estimator(dynamic, settings, seed)
    with run.start(
        running,
        inputs=[*inputs, init, annotations],
        reading=reading,
        table_files=[output, moves, levels],
        other_files=[report],
    ) as this:
        earlier = {"init": tables.read_labels(init, this.options)} if init else {}
        network = read(inputs, **reading)
        if dry_run:
            click.echo(f"{describing.size(network)}\n{model.plan(network)}")
            return
        if annotations:
            _try_annotations(network.nodes, annotations)
        model.fit(network, **earlier)

        facts = models.facts(model)
        n_isolated = facts["status"]["isolated"]
        this.lines += [*describing.describe(network, n_isolated), model.summary()]
        this.record["network"] = describing.facts(network, n_isolated)
        this.record["fit"] = facts
        this.write_table(output, models.label_table(model, network, confidence))
        if levels:
            this.write_table(levels, [models.level_table(model, network)])
        if moves:
            this.write_table(moves, [dict(model.moves_)])
        if report:
            command = run.command_line()
            page = render_report(network, model, annotations=annotations, command=command)
            this.write_text(report, page)


@contextmanager
def _importing() -> Iterator[None]:
    """Modules live for ever, and searching them for garbage is a good part of a small run."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


def _try_annotations(nodes: Any, annotations: str) -> None:
    """Fail before the fit, not after it, if they cannot be read or match no node."""
    import pandas as pd

    from dmlsbm.enrichment import enrich

    enrich(pd.DataFrame({"node": nodes, "label": 0}), annotations)
