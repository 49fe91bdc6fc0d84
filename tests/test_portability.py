"""The kernels on other processors and in read-only installs, and a light import."""

import os
import platform
import subprocess
import sys

import pytest

SQUARES = """
import re, sys
import numpy as np
import dmlsbm
from dmlsbm.kernels.products import add_squares

rng = np.random.default_rng(0)
layer = np.triu(rng.random((80, 80)) < 0.2, 1) * 1.0
layer += layer.T
x, square = rng.normal(size=(80, 16)), layer @ layer
expected = (square - np.diag(np.diag(square))) @ x
assert np.allclose(dmlsbm.squares_operator([layer]) @ x, expected, atol=1e-3)

(signature,) = add_squares.signatures
code, assembly = add_squares.inspect_llvm(signature), add_squares.inspect_asm(signature)
assert "<16 x float>" in code and not re.search(r"llvm.x86.(sse|avx|fma)", code)
assert re.search(rf"addps.*{sys.argv[1]}", assembly) and "zmm" not in assembly
"""


def python(*arguments, **environment):
    done = subprocess.run(
        [sys.executable, *arguments], env=os.environ | environment, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr


@pytest.mark.skipif(platform.machine() not in ("x86_64", "AMD64"), reason="names x86 processors")
@pytest.mark.parametrize(("processor", "register"), [("haswell", "ymm"), ("generic", "xmm")])
def test_the_kernel_is_right_and_vectorised_without_avx512(tmp_path, processor, register):
    settings = {"NUMBA_CPU_NAME": processor, "NUMBA_CPU_FEATURES": ""}
    python("-c", SQUARES, register, NUMBA_CACHE_DIR=str(tmp_path), **settings)


def test_kernels_run_where_no_cache_can_be_written():
    python(
        "-c",
        "import numpy as np; from dmlsbm.kernels.packing import all_ones;"
        "assert all_ones(np.ones(3)) and all_ones.stats.cache_path is None",
        NUMBA_CACHE_LOCATOR_CLASSES="UserProvidedCacheLocator",
        NUMBA_CACHE_DIR="",
    )


def test_importing_the_package_loads_nothing_heavy():
    python(
        "-c", "import sys, dmlsbm; assert not {'numba', 'dask_ml', 'matplotlib'} & {*sys.modules}"
    )
