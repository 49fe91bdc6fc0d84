"""How kernels are compiled: without the GIL, and once per machine."""

from collections.abc import Callable
from typing import Any

import numba
from numba.extending import register_jitable

# Sums may be reordered and fused, but NaN and infinity keep their meaning.
_OPTIONS: dict[str, Any] = {
    "no_cfunc_wrapper": True,
    "error_model": "numpy",
    "fastmath": {"reassoc", "contract", "nsz", "arcp"},
}


def kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile `function` on first call, and cache the result on disk."""
    try:
        return numba.njit(cache=True, nogil=True, **_OPTIONS)(function)
    except RuntimeError:  # neither the install nor the home folder is writable
        return numba.njit(nogil=True, **_OPTIONS)(function)


def lean_subroutine(function: Callable[..., Any]) -> Callable[..., Any]:
    """One that makes no arrays. It counts no references, which can cost more than its own work."""
    return register_jitable(_nrt=False, **_OPTIONS)(function)


def subroutine(function: Callable[..., Any]) -> Callable[..., Any]:
    """For a function that only kernels call. It compiles faster, with no way in from Python."""
    return register_jitable(**_OPTIONS)(function)
