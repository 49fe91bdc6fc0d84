"""How kernels are compiled: without the GIL, and once per machine."""

from collections.abc import Callable
from typing import Any

import numba

# Sums may be reordered and fused, but NaN and infinity keep their meaning.
_OPTIONS: dict[str, Any] = {
    "nogil": True,
    "error_model": "numpy",
    "fastmath": {"reassoc", "contract", "nsz", "arcp"},
}


def kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile `function` on first call, and cache the result on disk."""
    try:
        return numba.njit(cache=True, **_OPTIONS)(function)
    except RuntimeError:  # neither the install nor the home folder is writable
        return numba.njit(**_OPTIONS)(function)
