"""Standard error: progress bars on a terminal, and plain log lines elsewhere."""

import logging
import math
import sys
import time
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from typing import Any

from dmlsbm.engine import progress
from dmlsbm.urls import shown

_HEARTBEAT = 30  # seconds between the log lines of one stage


def say(text: str) -> None:
    print(shown(text), file=sys.stderr, flush=True)


@contextmanager
def showing_progress(quiet: bool) -> Iterator[None]:
    """Show stages, the library's log and warnings."""
    logger, handler = logging.getLogger("dmlsbm"), _Handler()
    logger.setLevel(logging.WARNING if quiet else logging.INFO)
    logger.addHandler(handler)
    display = nullcontext() if quiet else _bars() if sys.stderr.isatty() else _log_lines()
    try:
        with warnings.catch_warnings(), display:
            warnings.showwarning = lambda message, *_, **__: logger.warning("%s", message)
            yield
    finally:
        logger.removeHandler(handler)


class _Handler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        say("Warning: " * (record.levelno >= logging.WARNING) + record.getMessage())


def _steps(stage: progress.Stage) -> str:
    parts = []
    if stage.steps:
        parts.append(f"step {stage.steps:,}" + (f" of {stage.total:,}" if stage.total else ""))
    if stage.detail:
        parts.append(f"({stage.detail})")
    return " ".join(parts)


@contextmanager
def _log_lines() -> Iterator[None]:
    logged: dict[str, float] = {}  # a search goes through the same stages many times

    def log(stage: progress.Stage) -> None:
        now = stage.began + stage.seconds
        if not stage.finished and now >= logged.get(stage.name, -math.inf) + _HEARTBEAT:
            logged[stage.name] = now
            say(f"{time.strftime('%H:%M:%S')} {stage.name} {_steps(stage)}".rstrip())

    with progress.watching(log):
        yield


@contextmanager
def _bars() -> Iterator[None]:
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TimeElapsedColumn

    columns = "{task.description}", BarColumn(), "{task.fields[steps]}", TimeElapsedColumn()
    bars = Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False)
    rows: dict[str, Any] = {}

    def draw(stage: progress.Stage) -> None:
        if stage.name not in rows:
            rows[stage.name] = bars.add_task(stage.name, total=stage.total, steps="")
        done = {"total": 1, "completed": 1} if stage.finished else {"completed": stage.steps}
        bars.update(rows[stage.name], steps=_steps(stage), **done)  # type: ignore[arg-type]

    with bars, progress.watching(draw):
        yield
