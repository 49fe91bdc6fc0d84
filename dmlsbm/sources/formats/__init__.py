"""The field's formats. Those that list edges feed `tables`; the others feed `matrices`.

A format of matrices is a function from a file to `Layer`s, entered in `stacks.BY_EXTENSION`.
"""

from collections.abc import Sequence

from dmlsbm.blocks.contents import Contents
from dmlsbm.sources.formats.graphs import from_graphs
from dmlsbm.sources.options import ReadOptions

__all__ = ["from_graphs", "read_format"]


def read_format(paths: Sequence[str], options: ReadOptions) -> Contents | None:
    """The network in these files, or None if they are plain edge tables."""
    # Imported here, since `from_graphs` sees every list of matrices, which needs none of this.
    from dmlsbm.sources.formats import comune, market, multinet, stacks

    for read in multinet.read, comune.read, market.read_bare, stacks.read:
        if (contents := read(paths, options)) is not None:
            return contents
    return None
