"""The `dmlsbm` command. Verbs import the library only once they run, so that help is instant."""

import click

from dmlsbm._version import __version__
from dmlsbm.command.building import coexpress, convert, simulate
from dmlsbm.command.clustering import cluster
from dmlsbm.command.exits import Program
from dmlsbm.command.explaining import enrich, info


@click.group(
    "dmlsbm",
    cls=Program,
    commands=[cluster, convert, simulate, coexpress, info, enrich],
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(__version__, message="dmlsbm %(version)s")
@click.option("--traceback", is_flag=True, help="On an error, show where it was raised.")
def main(traceback: bool) -> None:
    """Find the communities that the layers of a network share.

    \b
    Start with:  dmlsbm cluster edges.csv -o labels.csv

    \b
    Exit codes: 0 done, 1 unexpected error, 2 bad input or options, 3 a store or an
    output cannot be used, 4 too little memory or no usable cluster, 130 Ctrl-C, 143 SIGTERM.
    """
