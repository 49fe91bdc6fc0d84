"""The Zarr store. docs/store.md specifies its format."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from dmlsbm.blocks.contents import Contents
from dmlsbm.errors import InputError, StoreError
from dmlsbm.sources.store.location import Location, Url

Options = Mapping[str, Any] | None


def is_store(url: Url, storage_options: Options = None) -> bool:
    """Whether `url` is a Zarr store, and so a matter for `open_store` and no other reader."""
    keys = "zarr.json", "versions/zarr.json"  # the second tells a store whose first is damaged
    try:
        heads = Location(url, storage_options).read_many(keys, [(0, 2**16)] * len(keys))
    except StoreError:
        return False
    return any(head is not None and b'"zarr_format"' in bytes(head) for head in heads)


def open_store(url: Url, storage_options: Options = None) -> Contents:
    """The network in a store. Only the manifest is read; blocks and names load when needed."""
    from dmlsbm.sources.store import manifest, reading

    location = Location(url, storage_options)
    if not manifest.has_root(location):
        raise StoreError(
            f"There is no dmlsbm store at {location}: its zarr.json is missing, damaged or "
            "another program's. Check the path, or make a store with `dmlsbm convert`."
        )
    _, newest = manifest.read_newest(location)
    if newest is None:
        raise StoreError(
            f"The store {location} holds no network, as no write to it has finished. Convert the "
            "input again."
        )
    return reading.to_contents(location, newest)


def write_store(
    contents: Contents,
    url: Url,
    *,
    append: bool = False,
    overwrite: bool = False,
    storage_options: Options = None,
) -> Contents:
    """Save `contents`, or add them to a store, and return all that the store then holds.

    After an append, the notes tell what was read, and under "appended" what came of it.
    """
    from dmlsbm.sources.store import reading, writing
    from dmlsbm.sources.store.manifest import Manifest
    from dmlsbm.sources.store.transaction import Transaction, transact

    if append and overwrite:
        raise InputError("Choose either to append to the store or to overwrite it, not both.")
    location = Location(url, storage_options)
    notes = dict(contents.notes)

    def write(transaction: Transaction) -> Manifest:
        if transaction.base:
            from dmlsbm.sources.store.appending import append_to

            manifest, notes["appended"] = append_to(transaction, transaction.base, contents)
            return manifest
        if transaction.base_version and not overwrite:
            raise StoreError(
                f"The store {location} already exists. Pass append=True (--append) to add to it, "
                "or overwrite=True (--overwrite) to replace it."
            )
        return writing.write_new(transaction, contents)

    stored = reading.to_contents(location, transact(location, write, keep_contents=append))
    notes.pop("chance_shares", None)  # the store's are for all of its layers
    return replace(stored, notes={**stored.notes, **notes})
