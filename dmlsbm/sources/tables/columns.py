"""Which column is the source, the target, the layer, the weight and the time."""

import re
from collections.abc import Sequence
from typing import Any

from dmlsbm.errors import InputError
from dmlsbm.sources.options import ReadOptions
from dmlsbm.sources.tables.parts import Table

ROLES = ("source", "target", "layer", "weight", "time")
NODE_HEADERS = ("node", "nodes", "nodeid", "id", "nodename", "name", "vertex", "actor", "gene")

_PAIRS = (
    "source/target src/dst src/dest src/tgt src/trg from/to source/dest source/destination "
    "origin/destination origin/dest sender/receiver sender/recipient ego/alter head/tail "
    "start/end i/j u/v"
)
_THINGS = "node id n v vertex actor person user gene protein name"
_ENDS = [
    *(tuple(pair.split("/")) for pair in _PAIRS.split()),
    *((thing + a, thing + b) for thing in _THINGS.split() for a, b in ("12", "ab", "ij", "uv")),
]
_FILLER = re.compile(r"^(?:node|actor|user)?(.+?)(?:node)?(?:id|name)?$")  # as in FromNodeId

# The words on a role's first line outrank those on its second.
_USUAL = {
    "layer": (
        "layer layerid layername",
        "relation relationship relationtype type edgetype linktype tietype interaction network "
        "period wave snapshot slice year quarter month week day",
    ),
    "weight": ("weight weights edgeweight", "w value count strength score frequency freq"),
    "time": ("time timestamp datetime", "date t ts unixtime"),
}
_GEPHI_TYPES = {"directed", "undirected", "mixed"}


def plain(name: Any) -> str:
    """A column's name without its letter case, spaces and punctuation."""
    return re.sub(r"[\W_]", "", str(name)).casefold()


def names_columns(row: Sequence[str], options: ReadOptions) -> bool:
    """Whether `row` has the names that the user gave, or usual ones for the two ends."""
    given = {plain(name) for role in ROLES if _is_name(name := getattr(options, role))}
    return bool(given & set(map(plain, row))) or _usual_ends(row) is not None


def is_usual(name: str) -> bool:
    return any(plain(name) in words.split() for lines in _USUAL.values() for words in lines)


def find_roles(table: Table, folders: Sequence[str], options: ReadOptions) -> dict[str, int]:
    """The position of each role among the table's columns, followed by its `key=value` folders."""
    width = len(table.header or table.sample[0])
    names = [*(table.header or [""] * width), *folders]
    stated = {role: getattr(options, role) for role in ROLES}
    roles = {
        role: _position(role, column, names, table)
        for role, column in stated.items()
        if column is not None and column is not False
    }
    if len(set(roles.values())) < len(roles):
        raise InputError(f"One column of {table.origin} is given two roles. Give each its own.")
    if options.every is not None and stated["layer"] is None:
        stated["layer"] = False  # the bins are the layers

    def free() -> list[str]:
        return ["" if at in roles.values() else name for at, name in enumerate(names)]

    if ends := _usual_ends(names):
        for role, at in zip(ROLES, ends, strict=False):
            if at not in roles.values():
                roles.setdefault(role, at)
    for role in _USUAL:
        if stated[role] is None and (found := _usual(role, free(), table)) is not None:
            roles[role] = found
    missing = [role for role in ROLES[:2] if role not in roles]
    left = [at for at in range(width) if at not in roles.values()]
    if missing and len(left) != len(missing):
        raise InputError(
            f"Cannot tell which columns of {table.origin} are which. {preview(table)}Say so with "
            "source and target, and with any of layer, weight and time (--source, --target, "
            "--layer, --weight, --time). Each takes a name, or a position from 1."
        )
    return roles | dict(zip(missing, left, strict=False))


def preview(table: Table) -> str:
    """The top of a table, for a message."""
    rows = [*([table.header] if table.header else []), *table.sample[:3]]
    rows = rows if table.separator else rows[:1]
    lines = ("    " + " | ".join(repr(cell)[1:-1][:40] for cell in row[:12]) for row in rows)
    return "It starts:\n" + "\n".join(lines) + "\n"


def _is_name(column: Any) -> bool:
    return isinstance(column, str) and not column.isdecimal()


def _position(role: str, column: Any, names: Sequence[str], table: Table) -> int:
    if isinstance(column, str):
        for fold in (str, plain):
            found = [at for at, name in enumerate(names) if name and fold(name) == fold(column)]
            if len(found) == 1:
                return found[0]
    if str(column).isdecimal() and 1 <= int(column) <= len(names):
        return int(column) - 1
    raise InputError(
        f"{role}={column!r} (--{role}) does not pick one column of {table.origin}. "
        f"{preview(table)}Give a name, or a position from 1 to {len(names)}."
    )


def _usual_ends(names: Sequence[str]) -> tuple[int, int] | None:
    exact = list(map(plain, names))
    for words in (exact, [_FILLER.sub(r"\1", word) for word in exact]):
        for source, target in _ENDS:
            if words.count(source) == words.count(target) == 1:
                return words.index(source), words.index(target)
    return None


def _usual(role: str, names: Sequence[str], table: Table) -> int | None:
    for words in _USUAL[role]:
        found = [
            at
            for at, name in enumerate(names)
            if plain(name) in words.split() and not _gives_direction(table, at)
        ]
        if len(found) > 1:
            choices = " or ".join(repr(names[at]) for at in found)
            raise InputError(
                f"The {role} column of {table.origin} could be {choices}. Choose one with {role} "
                f"(--{role}), or set it to 'none'."
            )
        if found:
            return found[0]
    return None


def _gives_direction(table: Table, at: int) -> bool:
    """Whether this is Gephi's Type column, which is no layer."""
    cells = {plain(row[at]) for row in table.sample if at < len(row)}
    return bool(cells) and cells <= _GEPHI_TYPES
