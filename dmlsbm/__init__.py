"""Communities shared by the layers of a multilayer network."""

from importlib import import_module
from typing import Any

from dmlsbm._version import __version__

# Names load on first use, so that `import dmlsbm` and `dmlsbm --help` are instant.
_HOMES = {
    "DmlsbmError": "errors",
    "InputError": "errors",
    "ResourceError": "errors",
    "StoreError": "errors",
    "Network": "network",
    "read": "network",
    "simulate": "network",
    "DynamicSBM": "estimators.dynamic",
    "MultilayerSBM": "estimators.multilayer",
    "misclustering": "labels",
    "randomized_eigh": "estimators.matrices",
    "spectrum": "estimators.matrices",
    "squares_operator": "estimators.matrices",
    "sum_of_squares": "estimators.matrices",
    "enrich": "enrichment",
}
# These need the extra `plot`, so `import *` leaves them out.
_OPTIONAL = {"plot": "plot", "render_report": "report", "write_report": "report"}

__all__ = ["__version__", *_HOMES]


def __getattr__(name: str) -> Any:
    if (home := (_HOMES | _OPTIONAL).get(name)) is None:
        raise AttributeError(f"module 'dmlsbm' has no attribute {name!r}")
    module = import_module(f"dmlsbm.{home}")
    return module if name == home else getattr(module, name)


def __dir__() -> list[str]:
    return sorted([*__all__, *_OPTIONAL])
