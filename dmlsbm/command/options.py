"""Options that several verbs share."""

import csv
import json
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import click

Decorator = Callable[[Any], Any]
COUNT = click.IntRange(min=1)


def option(*flags: str, **settings: Any) -> tuple[tuple[str, ...], dict[str, Any]]:
    return flags, settings


def gathered(name: str, *options: tuple[tuple[str, ...], dict[str, Any]]) -> Decorator:
    """Options that reach the verb as one dict, `name`, of the library's keywords.

    One that is not given is left out, so the library's default holds.
    """

    def keep(context: click.Context, parameter: click.Parameter, value: Any) -> None:
        given = context.params.setdefault(name, {})
        if value is not None and value != ():
            given[parameter.name] = dict(value) if isinstance(value, tuple) else value

    def decorate(verb: Any) -> Any:
        for flags, settings in reversed(options):
            settings = {"default": None, **settings, "expose_value": False, "callback": keep}
            verb = click.option(*flags, **settings)(verb)
        return verb

    return decorate


def names(text: str) -> list[str]:
    """
    >>> names('a, "b,c"')
    ['a', 'b,c']
    """
    return next(csv.reader([text], skipinitialspace=True))


def _setting(text: str) -> tuple[str, Any]:
    key, equals, value = text.partition("=")
    if not equals:
        raise ValueError("give KEY=VALUE, such as anon=true.")
    with suppress(ValueError):
        return key, json.loads(value)
    return key, value


def _size(text: str) -> int:
    from dask.utils import parse_bytes

    with suppress(ValueError, OverflowError):
        if (size := parse_bytes(text)) >= 2**20:
            return size
    raise ValueError(f"{text!r} is not an amount of memory. Give one with its unit, such as 3GB.")


QUIET = option("--quiet", "-q", is_flag=True, help="Show only warnings and errors.")
DECIMAL = option("--decimal", metavar="MARK", help="The decimal mark, '.' or ','.")
LAYOUT = (
    option("--separator", metavar="MARK", help="Between columns: , ; tab, space."),
    option("--encoding", metavar="NAME", help="Of text files.  [default: utf-8]"),
    option("--sheet", metavar="NAME", help="The sheet of a spreadsheet."),
    option(
        "--storage-option",
        "storage_options",
        type=_setting,
        multiple=True,
        metavar="KEY=VALUE",
        help="For fsspec, to reach the inputs. Keep secrets in the environment instead.",
    ),
)

inputs = click.argument("inputs", nargs=-1, required=True, metavar="INPUT...")
seed = click.option(
    "--seed", type=click.IntRange(min=0), metavar="N", default=0, help="[default: 0]"
)

reading = gathered(
    "reading",
    option("--source", metavar="COLUMN", help="A name, or a position from 1."),
    option("--target", metavar="COLUMN", help="Likewise."),
    option("--layer", metavar="COLUMN", help="Likewise, or 'none' to do without."),
    option("--weight", metavar="COLUMN", help="Likewise, or 'none'."),
    option("--time", metavar="COLUMN", help="Likewise, or 'none'."),
    option("--every", metavar="LENGTH", help="Bin times into layers: 1h, 7d, 1mo."),
    option("--start", metavar="TIME", help="When a bin starts.  [default: the epoch]"),
    option(
        "--time-unit",
        type=click.Choice(["s", "ms", "us", "ns"]),
        help="What a bare number counts.  [default: s]",
    ),
    option("--day-first/--month-first", help="How to read 01/02/2024."),
    option("--directed/--undirected", help="Whether ties have a direction."),
    option("--bipartite", is_flag=True, help="Sources and targets are two kinds of node."),
    option("--mirrored/--not-mirrored", help="Whether weighted rows list each tie both ways."),
    option("--node-list", metavar="FILE", help="Nodes to keep even if they have no edge."),
    option("--header/--no-header", help="Whether the first row names the columns."),
    DECIMAL,
    *LAYOUT,
    option("--scratch", metavar="DIR", help="Where a table too large for memory is converted."),
)

running = gathered(
    "running",
    option("--threads", type=COUNT, metavar="N", help="In this process, or in each of --workers."),
    option("--workers", type=COUNT, metavar="N", help="Start worker processes on this machine."),
    option(
        "--memory-limit",
        type=_size,
        metavar="SIZE",
        help="For this process, or for each of --workers, such as 3GB.",
    ),
    option("--scheduler", metavar="ADDRESS|FILE", help="Use a running Dask cluster."),
    option("--wait-for", type=COUNT, metavar="N", help="With --scheduler: workers to start with."),
    option("--summary", metavar="FILE", help="Write a record of the run as JSON."),
    QUIET,
)
