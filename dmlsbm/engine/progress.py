"""Work announces its stages here; whoever talks to the user listens."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Protocol


@dataclass(eq=False)
class Stage:
    name: str
    total: int | None = None  # steps, where they are known beforehand
    steps: int = 0  # passes over the blocks, unless the stage counts something else
    seconds: float = 0.0
    finished: bool = False
    detail: str = ""  # the latest news of the work, from this stage or an earlier one
    began: float = field(default_factory=time.perf_counter)


class Watcher(Protocol):
    def __call__(self, stage: Stage, /) -> None:
        """Called when `stage` starts, after each step, and when it ends."""


_watchers: ContextVar[tuple[Watcher, ...]] = ContextVar("watchers", default=())
_stage: ContextVar[Stage | None] = ContextVar("stage", default=None)
_detail: ContextVar[str] = ContextVar("detail", default="")


@contextmanager
def watching(watcher: Watcher) -> Iterator[None]:
    token = _watchers.set((*_watchers.get(), watcher))
    _detail.set("")
    try:
        yield
    finally:
        _watchers.reset(token)


@contextmanager
def stage(name: str, total: int | None = None) -> Iterator[None]:
    """Name the work inside. Within another stage, the steps count towards that one."""
    if _stage.get() is not None:
        yield
        return
    current = Stage(name, total)
    token = _stage.set(current)
    try:
        _announce(current)
        yield
        current.finished = True
        _announce(current)
    finally:
        _stage.reset(token)


def advance(steps: int = 1) -> None:
    if (current := _stage.get()) is not None:
        current.steps += steps
        _announce(current)


def describe(detail: str) -> None:
    _detail.set(detail)


def _announce(current: Stage) -> None:
    current.seconds, current.detail = time.perf_counter() - current.began, _detail.get()
    for watcher in _watchers.get():
        watcher(current)
