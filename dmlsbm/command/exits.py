"""How a run ends: one message and a documented exit code, after all is cleaned up."""

import logging
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NoReturn

import click

from dmlsbm.errors import InputError, ResourceError, StoreError
from dmlsbm.urls import shown

_CODES = {InputError: 2, StoreError: 3, ResourceError: 4}
_UNEXPECTED = 1
_STOPS = (signal.SIGINT, signal.SIGTERM)


class Stopped(KeyboardInterrupt):
    """A signal asked us to stop. Libraries let a `KeyboardInterrupt` through."""


class Program(click.Group):
    def invoke(self, context: click.Context) -> Any:
        try:
            with _stoppable():
                return super().invoke(context)
        except Stopped as stop:
            (number,) = stop.args
            _fail(f"Stopped by {signal.Signals(number).name}.", 128 + number)
        except click.ClickException, click.exceptions.Exit, BrokenPipeError:
            raise
        except Exception as error:
            if context.params["traceback"]:
                raise
            _fail(*_explain(error))


def _explain(error: Exception) -> tuple[str, int]:
    if isinstance(error, MemoryError):
        error = ResourceError(
            "Ran out of memory. Say how much there is with --memory-limit, and convert a large "
            "input to a store first."
        )
    for kind, code in _CODES.items():
        if isinstance(error, kind):
            return f"Error: {error}", code
    return (
        f"Error: unexpected {type(error).__name__}: {error}\n"
        "To see where it was raised, run again as `dmlsbm --traceback ...`."
    ), _UNEXPECTED


def _fail(message: str, code: int) -> NoReturn:
    click.echo(shown(message), err=True)
    sys.exit(code)


@contextmanager
def _stoppable() -> Iterator[None]:
    """Unwind on a signal, which closes our workers and removes unfinished files."""
    received: list[int] = []

    def stop(number: int, _: object) -> NoReturn:
        received.append(number)
        signal.signal(number, signal.SIG_DFL)  # whoever asks twice does not want to wait
        logging.disable()  # Dask would report each task that this cuts short
        raise Stopped(number)

    before = {number: signal.signal(number, stop) for number in _STOPS}
    try:
        yield
    except Exception:
        if received:  # on its way up, the signal turned into another error
            raise Stopped(received[0]) from None
        raise
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
