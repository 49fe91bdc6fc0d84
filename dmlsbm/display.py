"""How networks, models and progress look in Jupyter. Nothing here makes a pass or reads a store."""

import sys
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from html import escape
from numbers import Integral
from typing import Any

from dmlsbm.engine import progress
from dmlsbm.wording import bin_length

_LISTED = 12  # items of a list
_QUIET = 0.3  # seconds before progress first shows, and between updates


def network_facts(network: Any) -> dict[str, str]:
    """The layers' names, and what was done to the input, in words."""
    facts = {"layer names": network.layer_names, **network.notes}
    if "every" in facts:  # `start` only tells stores' bins apart; the layers' names say more
        facts["bins of"] = bin_length(facts.pop("every"))
        del facts["start"]
    return {name.replace("_", " "): _in_words(value) for name, value in facts.items()}


def network_html(network: Any) -> str:
    rows = "".join(
        f'<tr><th>{escape(name)}</th><td style="text-align: left">{escape(value)}</td></tr>'
        for name, value in network_facts(network).items()
    )
    return f"<div><b>{escape(repr(network).strip('<>'))}</b><table>{rows}</table></div>"


def model_html(model: Any) -> str:
    if not hasattr(model, "labels_"):
        from sklearn.utils import estimator_html_repr

        return estimator_html_repr(model)
    lines = "".join(f"<li>{escape(line)}</li>" for line in model.summary().splitlines())
    return f"<div><b>{type(model).__name__}</b><ul>{lines}</ul></div>"


class ShownInNotebooks:
    """For an estimator to inherit, ahead of scikit-learn's base class."""

    def _repr_html_(self) -> str:
        return model_html(self)

    def _repr_mimebundle_(self, **_: Any) -> dict[str, str]:
        return {"text/plain": repr(self), "text/html": model_html(self)}


@contextmanager
def notebook_progress() -> Iterator[None]:
    """Inside a Jupyter kernel, show the stages of slow work while it runs. Also a decorator."""
    shell = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
    if not hasattr(shell, "kernel") or _StatusLine.in_use:
        yield
        return
    line = _StatusLine()
    _StatusLine.in_use = True
    try:
        with progress.watching(line):
            yield
    finally:
        _StatusLine.in_use = False
        line.clear()


class _StatusLine:
    in_use = False  # a fit may read a file, and both ask for progress

    def __init__(self) -> None:
        self._began = self._shown = time.perf_counter()
        self._handle: Any = None

    def __call__(self, stage: progress.Stage) -> None:
        if (now := time.perf_counter()) - self._shown < _QUIET and (
            stage.steps or not self._handle
        ):
            return
        parts = stage.name, stage.detail, f"{now - self._began:.0f} s"
        text = escape(", ".join(filter(None, parts)))
        done = f' value="{stage.steps}" max="{stage.total}"' if stage.total else ""
        self._shown = now
        self._show({"text/html": f"<progress{done}></progress> {text}", "text/plain": text})

    def clear(self) -> None:
        if self._handle:
            self._show({"text/html": "", "text/plain": ""})

    def _show(self, content: dict[str, str]) -> None:
        from IPython.display import display

        if self._handle:
            self._handle.update(content, raw=True)
        else:
            self._handle = display(content, raw=True, display_id=True)


def _in_words(value: Any) -> str:
    if isinstance(value, Mapping):
        return _in_words([f"{name}: {_in_words(item)}" for name, item in value.items()])
    if isinstance(value, list | tuple):
        items = value if len(value) <= _LISTED else [*value[: _LISTED - 2], "…", value[-1]]
        plain = (f"{item:.6g}" if isinstance(item, float) else str(item) for item in items)
        return ", ".join(plain) or "none"
    if isinstance(value, bool):
        return "yes" if value else "no"
    return f"{value:,}" if isinstance(value, Integral) else str(value)
