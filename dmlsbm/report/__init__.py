"""One self-contained HTML page that shows a fit to a colleague."""

from importlib.util import find_spec
from os import PathLike
from typing import Any

from dmlsbm.errors import InputError

if not (find_spec("jinja2") and find_spec("matplotlib")):
    raise InputError("Reports need Jinja2 and matplotlib. Install dmlsbm[plot].")

import fsspec
import jinja2

from dmlsbm.display import notebook_progress
from dmlsbm.engine import progress
from dmlsbm.network import as_network
from dmlsbm.plot.layers import check_same_nodes
from dmlsbm.plot.tiles import MOST_LAYERS
from dmlsbm.report import facts, figures


@notebook_progress()
def render_report(
    network: Any, model: Any, *, annotations: Any = None, command: str | None = None
) -> str:
    """The report on a `model` that was fitted to `network`, as HTML that needs no other file.

    `annotations` are what `dmlsbm.enrich` takes, or the table that it returned. `command` is shown
    as the way to repeat the run, in place of the Python call.
    """
    network = as_network(network)
    check_same_nodes(network, model)
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("dmlsbm.report", "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["commas"] = "{:,}".format
    with progress.stage("report"):
        return environment.get_template("page.html").render(
            enrichment=None if annotations is None else facts.enrichment(model, annotations),
            network=network,
            summary=model.summary().splitlines(),
            changing=model.labels_.ndim == 2,
            layers_fitted=len(model.layer_names_),
            layers_shown=MOST_LAYERS,
            read=facts.what_was_read(network),
            groups=facts.groups(network, model),
            figures=figures.draw_all(network, model),
            repeat=facts.how_to_repeat(model, command),
        )


def write_report(
    network: Any, model: Any, path: str | PathLike[str], *, annotations: Any = None
) -> None:
    """Save the page of `render_report` at a path or URL."""
    page = render_report(network, model, annotations=annotations)
    with fsspec.open(path, "w", encoding="utf-8") as file:
        file.write(page)
