"""Which layers a set of tables makes, and their order."""

import logging
import posixpath
import re
import unicodedata
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from urllib.parse import unquote

from dmlsbm.errors import InputError
from dmlsbm.sources.names import name_order, value_order
from dmlsbm.sources.tables.parts import Table
from dmlsbm.sources.tables.scan import check_layer_count

logger = logging.getLogger(__name__)

_MANY = 1000  # layers, from which on names like timestamps are suspect
_FEW_ROWS = 5  # a layer, below which they are surely a mistake
_TIMESTAMP = re.compile(r"1\d{9}(\d{3})*(\.\d+)?|.*\d:\d\d.*")
_SHARD = re.compile(r"part[-._]\d+.*")


@dataclass(frozen=True)
class Member:
    """One of the tables that make a network."""

    table: Table
    path: str  # without extensions; its end names the layer, where the table is one
    folders: Mapping[str, str] = field(init=False)  # its `key=value` folders

    def __post_init__(self) -> None:
        pairs = (folder.partition("=") for folder in self.path.split("/")[:-1])
        found = {key: unquote(value) for key, _, value in pairs if key and value}
        own = set(self.table.header or ())
        object.__setattr__(self, "folders", {k: v for k, v in found.items() if k not in own})


def layers_of_files(members: Sequence[Member]) -> list[str]:
    """Each table's layer, named by as much of its path as tells it from the others."""
    paths = []
    for member in members:
        folder, name = posixpath.split(member.path)
        paths.append(folder or "part" if _SHARD.fullmatch(name) else member.path)
    if len({tuple(member.folders.items()) for member in members}) > 1:
        keys = " or ".join(dict.fromkeys(repr(key) for m in members for key in m.folders))
        raise InputError(
            f"Cannot tell whether the folders {keys} are layers. Give one as layer (--layer), or "
            "set layer to 'none' to make one layer of everything."
        )
    steps = [path.split("/") for path in paths]
    for depth in range(1, max(map(len, steps)) + 1):
        names = ["/".join(path[-depth:]) for path in steps]
        if len(set(names)) == len(set(paths)):
            break
    return names


def order_layers(found: Collection[str], of_files: Sequence[str]) -> list[str]:
    """All layers in order. Files whose names have no order of their own stay as given."""
    if of_files:
        names = list(dict.fromkeys(of_files))
        order = value_order(names)
        return names if order is None else [names[at] for at in order]
    names = list(found)
    check_layer_count(len(names))
    return [names[at] for at in name_order(names)]


def point_out_timestamps(names: Sequence[str], rows: int) -> None:
    """Speak up if a layer column looks like times that should have been binned."""
    if len(names) < _MANY or not all(map(_TIMESTAMP.fullmatch, names[:_MANY])):
        return
    advice = (
        f"The layer column looks like timestamps: it makes {len(names):,} layers of {rows:,} "
        "rows. Give it as time (--time), and bin it with every (--every)."
    )
    if rows < _FEW_ROWS * len(names):
        raise InputError(advice)
    logger.warning(advice)


def point_out_lookalikes(names: Sequence[str]) -> None:
    """Names are kept exactly, so a slip of the hand makes a layer of its own."""
    seen: dict[str, str] = {}
    for name in names:
        first = seen.setdefault(unicodedata.normalize("NFKC", name).casefold().strip(". "), name)
        if first != name:
            logger.warning(
                "%a and %a are two layers. Spell them alike if they are one.", first, name
            )
            return
