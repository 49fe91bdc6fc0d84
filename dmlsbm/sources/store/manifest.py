"""What a store holds, as docs/store.md specifies it, and how to find the newest version."""

import json
from collections.abc import Mapping
from typing import Any, TypedDict

from dmlsbm.errors import StoreError
from dmlsbm.sources.store.arrays import Array, checksum
from dmlsbm.sources.store.location import Location

FORMAT = 1
GROUP_FILE = "zarr.json"


class StoredBlock(TypedDict):
    channels: int
    rows: int
    entries: int
    index: Array  # the five index arrays of a `Block`, end to end
    weights: Array | None


class Segment(TypedDict):
    """The ties and the new nodes that one write added. It never changes."""

    name: str
    layers: list[int]  # where each of its own layers is among the store's
    bounds: list[int]
    blocks: list[StoredBlock]
    nodes: Array | None


class Layer(TypedDict):
    name: str | int | float
    edges: int
    digests: list[str]  # of each batch of ties that went into it


class Manifest(TypedDict):
    directed: bool
    binary: bool  # whether a tie in two segments counts once, or adds up
    bounds: list[int]  # of the blocks that readers work with
    layers: list[Layer]
    segments: list[Segment]
    notes: dict[str, Any]
    writes: list[str]  # the last few that led to this version


def group_file(attributes: Mapping[str, Any] | None = None) -> bytes:
    group = {"zarr_format": 3, "node_type": "group", "attributes": attributes or {}}
    return json.dumps(group).encode()


ROOT = group_file({"dmlsbm": {"format": FORMAT}})


def version_name(version: int) -> str:
    return f"{version:010d}"


def version_key(version: int) -> str:
    return f"versions/{version_name(version)}/{GROUP_FILE}"


def encode(manifest: Manifest) -> bytes:
    return group_file({"manifest": manifest, "checksum": _checksum(manifest)})


def has_root(location: Location) -> bool:
    """Whether dmlsbm has begun a store here. Raises if it is of a format yet to come."""
    try:
        found = json.loads(location.read(GROUP_FILE) or "")["attributes"]["dmlsbm"]["format"]
    except ValueError, LookupError, TypeError:
        return False
    if found != FORMAT:
        raise StoreError(
            f"The store {location} has format {found}, and this release reads format {FORMAT}. "
            "Upgrade dmlsbm."
        )
    return True


def versions(location: Location) -> list[int]:
    return sorted(int(name) for name in location.list("versions") if name.isdecimal())


def newest_version(location: Location) -> int:
    """0 if no write has finished."""
    return max(versions(location), default=0)


def read_newest(location: Location) -> tuple[int, Manifest | None]:
    """The newest version's number and manifest."""
    if not (version := newest_version(location)):
        return 0, None
    try:
        attributes = json.loads(location.read(version_key(version)) or "")["attributes"]
        if _checksum(attributes["manifest"]) == attributes["checksum"]:
            return version, attributes["manifest"]
    except ValueError, LookupError, TypeError:
        pass
    if newest_version(location) > version:  # a writer replaced it meanwhile
        return read_newest(location)
    raise StoreError(
        f"The store {location} is damaged: its manifest {version_key(version)} is missing or does "
        "not match its checksum. Restore that file, or convert the input again."
    )


def _checksum(manifest: Manifest) -> str:
    return checksum(json.dumps(manifest, separators=(",", ":"), sort_keys=True).encode())
