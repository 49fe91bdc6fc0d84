"""The .edges files of muxViz and the CoMuNe lab, with their side files of layers and nodes."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pyarrow.compute as pc

from dmlsbm.blocks.contents import Contents
from dmlsbm.errors import InputError
from dmlsbm.sources.files import File, locate, reading
from dmlsbm.sources.formats.companions import check_alone, check_options, extension, noting_dropped
from dmlsbm.sources.options import ReadOptions
from dmlsbm.sources.tables import dialect, from_table
from dmlsbm.sources.tables.columns import plain
from dmlsbm.sources.tables.conversion import convert
from dmlsbm.sources.tables.layers import Member
from dmlsbm.sources.tables.text import TextTable
from dmlsbm.urls import shown

_ENDING = re.compile(r"(?i)([-_.]multiplex)?\.edges(\.\w+)?$")
_TIMESTAMP = re.compile(r"\d{9,}(\.\d+)?")
_EXTENDED = {"source": 0, "layer": 1, "target": 2, "target_layer": 3, "weight": 4}


def read(urls: Sequence[str], options: ReadOptions) -> Contents | None:
    """Other collections call any edge list .edges; those are left to the reader of tables."""
    if not (own := [url for url in urls if extension(url) == "edges"]):
        return None
    file = File.at(own[0], options)
    layers, nodes = (_side_file(own[0], kind, urls, options) for kind in ("layer", "node"))
    table = TextTable(file, options)
    width = len(table.sample[0]) if table.sample else 0
    is_described = table.header or options.source or options.target or options.time
    if not layers and (
        (is_described and not nodes)
        or width not in (4, 5)
        or any(_TIMESTAMP.fullmatch(cell) for cell in table.sample[0][2:])
        or (width == 5 and not any(row[1] == row[3] for row in table.sample))
    ):
        return None
    check_alone(own[:1], urls, options)

    listed = {"nodes": nodes or None, "layer_names": layers or None}
    if is_described or width in (0, 3, 4):
        if not is_described:
            weight = 4 if options.weight is None and width == 4 else options.weight
            options = replace(options, layer=options.layer or 1, source=2, target=3, weight=weight)
        contents = convert([Member(table, file.stem)], options, **listed)
    elif width == 5:
        check_options(options, file.origin, "weight", "mirrored", "header", "separator", "decimal")
        rows = table.columns(_EXTENDED)
        within = rows.filter(pc.equal(rows["layer"], rows["target_layer"]))
        contents = from_table(within.drop_columns("target_layer"), options, **listed)
        contents = noting_dropped(contents, len(rows) - len(within))
    else:
        raise InputError(
            f"{file.origin} has {width} columns, but the format has 'layer node node weight' or "
            "'node layer node layer weight'. Say which is which with source, target and layer "
            "(--source, --target, --layer)."
        )
    names = np.array(_labelled(contents.node_names(), nodes), object) if nodes else contents.nodes
    return replace(contents, nodes=names, layer_names=_labelled(contents.layer_names, layers))


def _side_file(url: str, kind: str, urls: Sequence[str], options: ReadOptions) -> dict[str, str]:
    """The label of each id in the file of layers or of nodes, given or lying beside `url`."""
    endings = ["layers.txt"] if kind == "layer" else ["nodes.txt", "layout.txt"]
    for ending in endings:
        beside = _ENDING.sub(f"_{ending}", url)
        given = [other for other in urls if shown(other).lower().endswith(ending)]
        with reading(shown(beside)):
            filesystem, path = locate(beside, options)
            found = [beside] if beside != url and filesystem.isfile(path) else given
        if found:
            return _labels(File.at(found[0], options), kind, options)
    return {}


def _labels(file: File, kind: str, options: ReadOptions) -> dict[str, str]:
    with file.lines(options.encoding) as lines:
        kept = [line for line in lines if not dialect.is_filler(line)]
        separator = next((mark for mark in "\t;," if kept and mark in kept[0]), " ")
        rows = [dialect.split(line, separator) for line in kept]
    header = [] if not rows or rows[0][0].isdecimal() else list(map(plain, rows.pop(0)))
    if not header or header[1:] == [f"{kind}label"]:  # a last label may hold spaces
        labels = [" ".join(row[1:]).strip() for row in rows]
    elif f"{kind}label" in header:
        at = header.index(f"{kind}label")
        labels = ["".join(row[at : at + 1]) for row in rows]
    else:
        labels = [""] * len(rows)
    if wrong := next((row for row in rows if not row[0].isdecimal()), None):
        raise InputError(
            f"The row {separator.join(wrong)[:80]!r} of {file.origin} does not start with a "
            f"{kind}'s number. Correct or remove it."
        )
    return {row[0]: label or row[0] for row, label in zip(rows, labels, strict=True)}


def _labelled(ids: Sequence[str] | np.ndarray, labels: dict[str, str]) -> list[str]:
    """Labels in place of ids, unless they would not tell all apart."""
    names = [labels.get(name, name) for name in ids]
    return names if len(set(names)) == len(names) else list(ids)
