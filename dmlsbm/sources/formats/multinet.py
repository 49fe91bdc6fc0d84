"""The .mpx files of the multinet and uunet packages: comma-separated rows, in sections."""

import csv
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain

import pyarrow as pa

from dmlsbm.blocks.contents import Contents
from dmlsbm.errors import InputError
from dmlsbm.sources import arrow
from dmlsbm.sources.files import File
from dmlsbm.sources.formats.companions import check_alone, check_options, extension, noting_dropped
from dmlsbm.sources.options import ReadOptions
from dmlsbm.sources.tables import from_table

_SECTION = re.compile(
    r"#\s*(VERSION|TYPE|LAYERS|ACTORS|VERTICES|NODES|EDGES|(?:ACTOR|NODE|VERTEX|EDGE) ATTRIBUTES)"
    r"(?:\s+(MULTIPLEX|MULTILAYER|[\d.]+))?"
)

_Tie = tuple[str, str, str]  # source, target, weight


@dataclass
class _Document:
    """What the sections have said so far."""

    weight_name: str | None
    is_multilayer: bool = False  # whether rows name a layer for each end
    is_directed: dict[str, bool] = field(default_factory=dict)  # by declared layer
    attributes: dict[str | None, list[str]] = field(default_factory=lambda: defaultdict(list))
    actors: list[str] = field(default_factory=list)
    edges: dict[str, list[tuple[str, ...]]] = field(default_factory=lambda: defaultdict(list))
    between_layers: int = 0

    def take(self, section: str, cells: list[str]) -> None:
        if section == "EDGES":
            self._take_edge(cells)
        elif section == "TYPE":
            self.is_multilayer = _choice(cells[0], "MULTILAYER", "MULTIPLEX")
        elif section in ("ACTORS", "VERTICES", "NODES"):
            self.actors.append(cells[0])
        elif section == "LAYERS":
            layer, *rest = cells
            if not self.is_multilayer or len(rest) < 2 or rest[1].upper().endswith("LOOPS"):
                self.is_directed[layer] = _choice((rest or [""])[0], "DIRECTED", "UNDIRECTED")
            elif rest[0] == layer:
                self.is_directed[layer] = _choice(rest[1], "DIRECTED", "UNDIRECTED")
        elif section == "EDGE ATTRIBUTES":
            if len(cells) < 2:
                raise ValueError("needs an attribute's name and type")
            *layers, name, _ = cells
            if len(set(layers)) < 2:
                self.attributes[layers[0] if layers else None].append(name.casefold())

    def _take_edge(self, cells: list[str]) -> None:
        fields = "actor,layer,actor,layer" if self.is_multilayer else "actor,actor,layer"
        width = 3 + self.is_multilayer
        if len(cells) < width or not all(cells[:width]):
            raise ValueError(f"is not an edge of the form {fields}")
        if not self.is_multilayer:
            layer = cells.pop(2)
            self.edges[layer].append(tuple(cells))
        elif (layer := cells.pop(3)) == cells.pop(1):
            self.edges[layer].append(tuple(cells))
        else:
            self.between_layers += 1
            self.actors += cells[:2]

    def columns(self, layer: str) -> list[str]:
        """The attributes that follow an edge: its layer's own, then those of every layer."""
        return self.attributes[layer] + self.attributes[None]


def read(urls: Sequence[str], options: ReadOptions) -> Contents | None:
    if not (own := [url for url in urls if extension(url) == "mpx"]):
        return None
    check_alone(own[:1], urls, options)
    file = File.at(own[0], options)
    check_options(options, file.origin, "weight", "mirrored", "separator", "decimal")
    document = _Document(None if options.weight is False else str(options.weight or "weight"))
    with file.lines(options.encoding) as lines:
        _parse(lines, options.separator or ",", document, file.origin)

    directed = any(document.is_directed.values()) if options.directed is None else options.directed
    weight = (document.weight_name or "").casefold()
    weighted = any(weight in names for names in document.attributes.values())
    if options.weight and not weighted:
        raise InputError(f"{file.origin} has no edge attribute {options.weight!r}. Name another.")
    ties = {
        layer: _ties(document, layer, weight if weighted else None, directed, file.origin)
        for layer in document.edges
    }
    columns = {
        role: arrow.from_texts(tie[at] for tie in chain(*ties.values()))
        for at, role in enumerate(("source", "target", "weight")[: 2 + weighted])
    }
    columns["layer"] = arrow.from_texts(layer for layer in ties for _ in ties[layer])
    contents = from_table(
        pa.table(columns),
        replace(options, directed=directed, weight=None),
        nodes=dict.fromkeys(document.actors) or None,
        layer_names=document.is_directed or None,
    )
    return noting_dropped(contents, document.between_layers)


def _parse(lines: Iterable[str], separator: str, document: _Document, origin: str) -> None:
    section = "EDGES"
    kept = ("" if line.lstrip().startswith("--") else line for line in lines)
    rows = csv.reader(kept, delimiter=separator, skipinitialspace=True)
    for number, row in enumerate(rows, 1):
        if rows.line_num != number:
            raise InputError(f"Line {number} of {origin} has a quote that is not closed. Close it.")
        cells = [cell.strip() for cell in row]
        while cells and not cells[-1]:
            cells.pop()
        try:
            if cells and cells[0].startswith("#") and (len(cells) == 1 or cells[0][1:2] in " #"):
                if heading := _SECTION.fullmatch(cells[0].upper()):
                    section = heading[1]
                    cells = [heading[2]] if heading[2] else []
                elif cells[0][1:2] in " #":  # a comment in the style of other formats
                    continue
                else:
                    raise ValueError("is not a section of the format")
            if cells:
                if section == "ACTORS" and not cells[0]:
                    raise ValueError("has no name")
                document.take(section, cells)
        except ValueError as error:
            raise InputError(
                f"Line {number} of {origin}, {separator.join(row)[:80]!r}, {error}. Correct it, "
                f"or give the separator (--separator) if that is not {separator!r}."
            ) from None


def _choice(word: str, yes: str, no: str) -> bool:
    if word.upper() not in (yes, no):
        raise ValueError(f"must say {yes} or {no}")
    return word.upper() == yes


def _ties(
    document: _Document, layer: str, weight: str | None, directed: bool, origin: str
) -> list[_Tie]:
    rows, columns = document.edges[layer], document.columns(layer)
    if surplus := next((row for row in rows if len(row) > 2 + len(columns)), None):
        raise InputError(
            f"The edge from {surplus[0]!r} to {surplus[1]!r} in layer {layer!r} of {origin} has "
            "more values than there are attributes. Declare them under #EDGE ATTRIBUTES, or put "
            "'#TYPE multilayer' first if rows name two layers."
        )
    if weight in columns:
        at = 2 + columns.index(weight)
        ties = [(row[0], row[1], row[at] if at < len(row) else "") for row in rows]
    elif weight is None:
        ties = [(row[0], row[1], "1") for row in rows]
    else:  # beside weighted layers its repeats would add up
        pairs = (row[:2] if directed else sorted(row[:2]) for row in rows)
        ties = list(dict.fromkeys((source, target, "1") for source, target in pairs))
    if directed and not document.is_directed.get(layer, not any(document.is_directed.values())):
        listed = {tie[:2] for tie in ties}
        ties += [
            (target, source, w) for source, target, w in ties if (target, source) not in listed
        ]
    return ties
