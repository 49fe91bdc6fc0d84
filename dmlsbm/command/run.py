"""What every verb does around its own work."""

import json
import platform
import shlex
import sys
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime
from typing import Any

import click

from dmlsbm.command import console, outputs, tables
from dmlsbm.command.outputs import Output
from dmlsbm.command.workers import computing
from dmlsbm.engine import progress
from dmlsbm.engine.executor import current_executor
from dmlsbm.sources.options import ReadOptions
from dmlsbm.urls import shown
from dmlsbm.wording import to_json

_PACKAGES = "dmlsbm dask distributed dask-ml numba numpy pyarrow scikit-learn scipy zarr"


class Run:
    """Collects a verb's files, its closing summary, and its record."""

    def __init__(self, files: Iterable[str], options: ReadOptions) -> None:
        self.options = options
        self.outputs = {url: Output(url) for url in files}
        self.lines: list[str] = []
        self.record: dict[str, Any] = {}
        self._stages: dict[str, dict[str, float]] = {}
        self._started, self._began = datetime.now(UTC), time.perf_counter()

    def write_table(self, url: str, pieces: Iterable[tables.Columns]) -> None:
        with progress.stage("writing results"), self.outputs[url].open() as file:
            marked = tables.write_table(file, url, pieces)
        self.lines.append(f"Wrote {self.outputs[url]}.")
        if marked:
            self.lines.append(
                f"A spreadsheet would take {marked:,} of its cells for formulas, so they have a "
                "leading apostrophe. Parquet keeps names exactly."
            )

    def write_text(self, url: str, text: str) -> None:
        with self.outputs[url].open() as file:
            file.write(text.encode())
        if url != outputs.STDOUT:
            self.lines.append(f"Wrote {url}.")

    def time_stage(self, stage: progress.Stage) -> None:
        if stage.finished:
            totals = self._stages.setdefault(stage.name, {"seconds": 0, "steps": 0})
            totals["seconds"] = round(totals["seconds"] + stage.seconds, 3)
            totals["steps"] += stage.steps

    def full_record(self) -> dict[str, Any]:
        from importlib.metadata import version

        context = click.get_current_context()
        return {
            "verb": context.info_name,
            "started": self._started.isoformat(timespec="seconds"),
            "seconds": round(time.perf_counter() - self._began, 3),
            "versions": {"python": platform.python_version()}
            | {name: version(name) for name in _PACKAGES.split()},
            "settings": _flat(context.params),
            "worker_threads": [worker.threads for worker in current_executor().workers()],
            "stages": self._stages,
            **self.record,
        }


@contextmanager
def start(
    running: dict[str, Any],
    *,
    inputs: Sequence[str | None] = (),
    reading: dict[str, Any] | None = None,
    table_files: Sequence[str | None] = (),
    other_files: Sequence[str | None] = (),
    stores: Sequence[str] = (),
) -> Iterator[Run]:
    """Check the outputs and get workers. If the verb succeeds, put its files in place."""
    place = dict(running)
    summary, quiet = place.pop("summary", None), place.pop("quiet", False)
    options = ReadOptions(**(reading or {}))
    files = [url for url in (*table_files, *other_files, summary) if url is not None]
    for url in filter(None, table_files):
        tables.check_format(url)
    run = Run(files, options)
    for output in run.outputs.values():
        output.check()
    read = [url for url in (*inputs, options.node_list) if isinstance(url, str)]
    outputs.check_apart(files, stores, read, options)
    try:
        with console.showing_progress(quiet), progress.watching(run.time_stage), computing(**place):
            yield run
            if summary:
                run.write_text(summary, as_json(run.full_record()))
        for output in run.outputs.values():
            output.publish()
    finally:
        for output in run.outputs.values():
            output.discard()
    if run.lines and not quiet:
        console.say("\n".join(run.lines))


def as_json(record: Any) -> str:
    without_nan = json.loads(to_json(record), parse_constant=lambda _: None)
    return json.dumps(without_nan, indent=2) + "\n"


def command_line() -> str:
    """The command that repeats this run, without credentials."""
    words = iter(sys.argv[1:])
    kept = ["dmlsbm"]
    for word in words:
        if word == "--storage-option":
            next(words, None)
        elif not word.startswith("--storage-option="):
            kept.append(shown(word))
    return shlex.join(kept)


def _flat(parameters: dict[str, Any]) -> dict[str, Any]:
    """A verb's settings in one mapping, without credentials."""
    flat: dict[str, Any] = {}
    for name, value in parameters.items():
        flat |= value if isinstance(value, dict) else {name: value}
    flat.pop("storage_options", None)
    return {name: _public(value) for name, value in flat.items()}


def _public(value: Any) -> Any:
    if isinstance(value, tuple):
        return list(map(_public, value))
    return shown(value) if isinstance(value, str) else value
