"""NumPy's .npy and .npz files, and SciPy's sparse .npz. Nothing is unpickled."""

import math
import zipfile
from collections.abc import Mapping
from typing import IO, Any

import numpy as np
import scipy.sparse as sp

from dmlsbm.errors import InputError
from dmlsbm.sources.formats.layers import Layer, check_declared, checked_sparse
from dmlsbm.sources.names import name_order


def read_npy(file: IO[bytes], path: str, variable: str | None) -> list[Layer]:
    _check_header(file, path)
    file.seek(0)
    array = np.lib.format.read_array(file, allow_pickle=False)
    return layers_among({"array": slices(array)}, variable, path)


def read_npz(file: IO[bytes], path: str, variable: str | None) -> list[Layer]:
    with zipfile.ZipFile(file) as zipped:
        check_declared(path, n_bytes=sum(member.file_size for member in zipped.infolist()))
        for member in zipped.infolist():
            with zipped.open(member) as stream:
                _check_header(stream, path)
    with np.lib.npyio.NpzFile(file, allow_pickle=False) as archive:
        if {"format", "shape", "data"} <= set(archive):
            file.seek(0)
            return [Layer(None, checked_sparse(sp.load_npz(file), path))]
        return layers_among({name: slices(archive[name]) for name in archive}, variable, path)


def _check_header(file: IO[bytes], path: str) -> None:
    npy = np.lib.format
    first_version = npy.read_magic(file) == (1, 0)
    read_header = npy.read_array_header_1_0 if first_version else npy.read_array_header_2_0
    shape, _, dtype = read_header(file)
    if dtype.hasobject:
        raise InputError(
            f"{path} holds pickled objects, which could run code and are never loaded. Save each "
            "layer with scipy.sparse.save_npz, or all as one numeric L x n x n array."
        )
    check_declared(path, n_bytes=math.prod(shape) * dtype.itemsize)


def slices(array: Any, *, layers_last: bool = False) -> list[Any]:
    """The square matrices in an n x n, L x n x n or n x n x L array; a cube goes by custom."""
    shape = array.shape
    if array.dtype.kind not in "biufc" or not math.prod(shape) > 1:
        return []
    if len(shape) == 2:
        return [array] if shape[0] == shape[1] else []
    if len(shape) != 3 or shape[1] not in (shape[0], shape[2]):
        return []
    if shape[0] == shape[1] and (layers_last or shape[1] != shape[2]):
        return [array[:, :, index] for index in range(shape[2])]
    return list(array)


def layers_among(variables: Mapping[str, list[Any]], chosen: str | None, path: str) -> list[Layer]:
    """The layers of a file, given the square matrices that each of its variables holds.

    They are the matrices of one variable, or several variables of one matrix each.
    """
    names = [name for name in variables if variables[name]]
    found = {names[at]: variables[names[at]] for at in name_order(names)}
    if not found:
        raise InputError(
            f"{path} holds no square matrix of numbers. Save n x n matrices, or an L x n x n array."
        )
    if chosen in found or (chosen is None and len(found) == 1):
        return [Layer(None, matrix) for matrix in found[chosen or next(iter(found))]]
    kinds = {(len(matrices), matrices[0].shape) for matrices in found.values()}
    if chosen is None and len(kinds) == 1 and kinds.pop()[0] == 1:
        return [Layer(name, matrix) for name, (matrix,) in found.items()]
    listed = ", ".join(
        f"{name} ({len(matrices)} of {matrices[0].shape[0]} x {matrices[0].shape[0]})"
        for name, matrices in list(found.items())[:12]
    )
    raise InputError(
        f"{path} holds these matrices: {listed}. Name the variable that has the layers with "
        "layer= (--layer)."
    )
