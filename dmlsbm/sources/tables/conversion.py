"""From tables to a network, in memory or through scratch files, by the same steps."""

import logging
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain
from typing import Any

import numpy as np

from dmlsbm.blocks.contents import Contents
from dmlsbm.engine import progress
from dmlsbm.engine.executor import Threads, current_executor
from dmlsbm.engine.memory import SURELY_FITS
from dmlsbm.errors import InputError
from dmlsbm.sources import arrow
from dmlsbm.sources.options import ReadOptions
from dmlsbm.sources.tables import layers, times
from dmlsbm.sources.tables.assemble import Workplace, assemble
from dmlsbm.sources.tables.columns import ROLES, find_roles, names_columns
from dmlsbm.sources.tables.layers import Member
from dmlsbm.sources.tables.nodes import listed_nodes
from dmlsbm.sources.tables.parts import Part
from dmlsbm.sources.tables.scan import Meaning, scan
from dmlsbm.sources.tables.scratch import Folder, Memory
from dmlsbm.sources.tables.values import decimal_mark

logger = logging.getLogger(__name__)

_BYTES_TO_HOLD_A_ROW = 200  # over twice the peak, leaving room for long names and for a fit
_AMPLE = 2**62


@dataclass
class _Plan:
    parts: list[Part] = field(default_factory=list)
    columns: dict[str, str | int] = field(default_factory=dict)  # by role, in the first table
    ignored: list[str | int] = field(default_factory=list)
    file_layers: list[str] = field(default_factory=list)
    samples: dict[str, set[Any]] = field(default_factory=lambda: defaultdict(set))


def convert(
    members: Sequence[Member],
    options: ReadOptions,
    nodes: Iterable[Any] | None = None,
    layer_names: Iterable[Any] | None = None,
) -> Contents:
    with progress.stage("reading edges"):
        plan = _plan(members, options)
        workplace = _workplace(sum(part.rows for part in plan.parts), options)
        meaning = _meaning(plan, members, options, workplace)
        listed = listed_nodes(options)
        if nodes is not None:
            listed = arrow.from_texts([*nodes, *listed.to_pylist()])

        settings = meaning, workplace.scratch, workplace.thread_memory // 4
        runs = list(chain(*_over_parts("scan-rows", scan, plan.parts, settings, workplace)))
        if not runs and not len(listed):
            raise InputError(f"There are no edges in {members[0].table.origin}. Check the input.")
        stamps: Counter[str] = Counter()
        for run in runs:
            stamps.update(dict(zip(run.layers, run.stamps.tolist(), strict=True)))
        found = set(stamps)
        if layer_names is None:
            names = layers.order_layers(found, plan.file_layers) or ["edges"]
        else:
            names = list(map(str, layer_names))
            names += layers.order_layers(found - set(names), [])
        _review_layers(names, plan, meaning, options)

        weighted = "weights" if "weight" in plan.columns else "binary"
        contents = assemble(
            runs,
            names,
            workplace,
            ties="events" if "time" in plan.columns else weighted,
            directed=bool(options.directed),
            mirrored=options.mirrored,
            listed=listed,
            keep_order=nodes is not None,
        )
    notes = {"columns": plan.columns, "columns_ignored": plan.ignored, **contents.notes}
    notes |= meaning.clock.notes() if meaning.clock else {}
    notes |= {"bipartite": True} if options.bipartite else {}
    layer_stamps = np.array([stamps[name] % 2**64 for name in contents.layer_names], np.uint64)
    return replace(contents, notes=notes, layer_stamps=layer_stamps)


def _plan(members: Sequence[Member], options: ReadOptions) -> _Plan:
    plan = _Plan()
    filled = [member for member in members if member.table.header or member.table.sample]
    named = {
        names_columns(member.table.header, options): member
        for member in filled
        if member.table.header
    }
    if len(named) > 1:  # such as a table of nodes beside one of edges
        raise InputError(
            f"{named[False].table.origin} lacks the source and target columns of "
            f"{named[True].table.origin}. Give only edge tables; nodes go in node_list "
            "(--node-list)."
        )
    roles = [find_roles(member.table, list(member.folders), options) for member in filled]
    for member, own in zip(filled, roles, strict=True):
        if differing := own.keys() ^ roles[0].keys():
            raise InputError(
                f"Only one of {filled[0].table.origin} and {member.table.origin} has a "
                f"{min(differing)} column. Give all files the same columns, or set "
                f"{min(differing)} (--{min(differing)}) to 'none'."
            )
    if filled:
        table = filled[0].table
        names = [*(table.header or range(1, len(table.sample[0]) + 1)), *filled[0].folders]
        plan.columns = {role: names[roles[0][role]] for role in ROLES if role in roles[0]}
        plan.ignored = [name for at, name in enumerate(names) if at not in roles[0].values()]
        _check_times(plan.columns, table.origin, options)

    layer_of = {}
    if not plan.columns.keys() & {"layer", "time"}:
        alone = options.layer is False
        plan.file_layers = ["edges"] * len(members) if alone else layers.layers_of_files(members)
        layer_of = dict(zip(map(id, members), plan.file_layers, strict=True))
    for member, own in zip(filled, roles, strict=True):
        table, values = member.table, list(member.folders.values())
        width = len(table.header or table.sample[0])
        positions = {role: at for role, at in own.items() if at < width}
        constants = {role: values[at - width] for role, at in own.items() if at >= width}
        constants |= {"layer": layer_of[id(member)]} if layer_of else {}
        plan.parts += [replace(part, constants=constants) for part in table.parts(positions)]
        for role in positions.keys() & {"weight", "time"}:
            plan.samples[role] |= {row[positions[role]] for row in table.sample}
    return plan


def _check_times(columns: dict[str, Any], origin: str, options: ReadOptions) -> None:
    if options.every is not None and "time" not in columns:
        raise InputError(f"every (--every) bins times. Give the time column (--time) of {origin}.")
    if options.every is None and options.start is not None:
        raise InputError(
            "start (--start) is where bins begin. Give their length as every (--every)."
        )
    if options.every is None and "time" in columns and (options.time or "layer" not in columns):
        raise InputError(
            f"Column {columns['time']!r} of {origin} holds times. Bin them into layers with every "
            "(--every), such as 1h or 1d. Or give that column as layer (--layer), or ignore it "
            "by setting time (--time) to 'none'."
        )


def _review_layers(names: list[str], plan: _Plan, meaning: Meaning, options: ReadOptions) -> None:
    """Speak up where the layers suggest that a column was misunderstood."""
    if meaning.clock:
        meaning.clock.check_spread(names, plan.samples["time"])
    elif "layer" in plan.columns:
        layers.point_out_timestamps(names, sum(part.rows for part in plan.parts))
        layers.point_out_lookalikes(names)
    elif len(names) == 1 and plan.ignored and options.layer is None:
        unused = ", ".join(map(repr, plan.ignored))
        logger.warning("Read one layer. If one of %s names layers, give it as --layer.", unused)


def _workplace(rows: int, options: ReadOptions) -> Workplace:
    """This process's memory if the table fits there, else the workers and a scratch folder."""
    here, executor = Threads(), current_executor()
    if (needed := rows * _BYTES_TO_HOLD_A_ROW) <= SURELY_FITS:
        return Workplace(here, Memory(), _AMPLE)
    limit = executor.memory_limit()
    # A cluster's client is often small, and what it holds must be sent to the workers.
    room = min(limit, here.memory_limit()) // (4 if executor.is_cluster else 1)
    if needed <= room:
        return Workplace(here, Memory(), _AMPLE)
    folder = Folder(options.scratch, options.storage_options)
    folder.check_reach(executor)
    return Workplace(executor, folder, limit)


def _meaning(
    plan: _Plan, members: Sequence[Member], options: ReadOptions, workplace: Workplace
) -> Meaning:
    def decimal(role: str) -> str | None:
        return options.decimal or decimal_mark(plan.samples[role], members[0].table.separator)

    clock = None
    if options.every is not None:
        if options.day_first is None and times.leaves_order_open(plan.samples["time"]):
            seen = set().union(
                *_over_parts("find-days", times.days_seen, plan.parts, (), workplace)
            )
            if len(seen) == 1:
                options = replace(options, day_first="first" in seen)
        clock = times.Clock.of(options, plan.columns.get("time", ""), decimal("time"))
    return Meaning(decimal("weight"), clock, options.bipartite)


def _over_parts(
    name: str,
    function: Callable[..., Any],
    parts: Sequence[Part],
    args: Sequence[Any],
    workplace: Workplace,
) -> list[Any]:
    if parts and hasattr(parts[0].batches, "dask"):  # only Dask knows how to make its partitions
        import dask

        return list(dask.compute(*(dask.delayed(function)([part], *args) for part in parts)))
    shares = workplace.shares(parts, [part.rows for part in parts])
    return workplace.run(name, function, [(share, *args) for share in shares])
