"""MATLAB files: versions 4 to 7 through SciPy, and 7.3, which is HDF5, through h5py."""

import io
import math
import struct
from typing import IO, Any

import numpy as np
import scipy.sparse as sp

from dmlsbm.errors import InputError
from dmlsbm.sources.formats.arrays import layers_among, slices
from dmlsbm.sources.formats.layers import Layer, check_declared, checked_sparse

# A variable is an array, a sparse matrix, a list for a cell or a dict for a struct.
Variables = dict[str, Any]

_HEADER_BYTES = 128
_MATRIX, _COMPRESSED = 14, 15
_PLAIN_TYPES = {1, 2, 3, 4, 5, 6, 7, 9, 12, 13, 16, 17, 18}
_PARTS_BY_CLASS = {4: 4, 5: 6} | dict.fromkeys(range(6, 16), 4)  # text, sparse, and numbers
_COMPLEX = 0x800


def read_mat(file: IO[bytes], path: str, variable: str | None) -> list[Layer]:
    from scipy.io.matlab import matfile_version

    generation = matfile_version(file)[0]  # 0 is version 4, 1 is 5 to 7, and 2 is 7.3
    if generation == 1:
        file.seek(_HEADER_BYTES - 2)
        byte_order = "<" if file.read(2) == b"IM" else ">"
        _check_tags(file, byte_order, _HEADER_BYTES, file.seek(0, io.SEEK_END))
    variables = _load_hdf5(file, path) if generation == 2 else _load_classic(file, path)
    held = {name: _matrices(value, path) for name, value in variables.items()}
    return layers_among(held, variable, path)


def _matrices(value: Any, path: str) -> list[Any]:
    """The square matrices that a variable consists of, if it does."""
    if isinstance(value, list):
        cells = [_matrices(cell, path) for cell in value]
        if any(cells) and not all(cells):
            raise InputError(
                f"Element {cells.index([]) + 1} of a cell in {path} is not a square matrix, but "
                "others are. Make every element an n x n matrix; sparse(n, n) is an empty layer."
            )
        return [matrix for cell in cells for matrix in cell]
    if sp.issparse(value):
        value = checked_sparse(value, path)
    return slices(value, layers_last=True) if hasattr(value, "shape") else []


def _check_tags(file: IO[bytes], byte_order: str, at: int, end: int) -> list[int]:
    """The types of the elements in these bytes. On a damaged one, SciPy would crash the process.

    Compressed elements have a checksum instead.
    """
    types = []
    while at + 8 <= end:
        file.seek(at)
        kind, size = struct.unpack(byte_order + "II", file.read(8))
        kind, size = (kind & 0xFFFF, 0) if kind >> 16 else (kind, size)  # data within the tag
        sound = at + 8 + size <= end and kind in {*_PLAIN_TYPES, _MATRIX, _COMPRESSED}
        if sound and kind == _MATRIX and size:
            (flags,) = struct.unpack(byte_order + "8xI", file.read(12))
            parts = _check_tags(file, byte_order, at + 8, at + 8 + size)
            if count := _PARTS_BY_CLASS.get(flags & 0xFF):
                sound = set(parts) <= _PLAIN_TYPES and len(parts) == count + bool(flags & _COMPLEX)
        if not sound:
            raise ValueError(f"it is damaged at byte {at:,}")
        types.append(kind)
        at += 8 + size + (0 if kind == _COMPRESSED else -size % 8)
    return types


def _load_classic(file: IO[bytes], path: str) -> Variables:
    import scipy.io

    for _, shape, kind in scipy.io.whosmat(file):
        if kind not in ("sparse", "logical"):  # SciPy calls a sparse logical matrix logical
            check_declared(path, n_bytes=math.prod(shape) * 8)
    loaded = scipy.io.loadmat(file, spmatrix=False)
    variables: Variables = {}
    for name, value in loaded.items():
        if name.startswith("__"):
            continue
        if value.dtype.names and value.size == 1:
            fields = zip(value.dtype.names, value.item(), strict=True)
            variables |= {f"{name}.{field}": _plain(member) for field, member in fields}
        else:
            variables[name] = _plain(value)
    return variables


def _plain(value: Any) -> Any:
    is_cell = isinstance(value, np.ndarray) and value.dtype == object
    return list(value.ravel(order="F")) if is_cell else value


def _load_hdf5(file: IO[bytes], path: str) -> Variables:
    try:
        import h5py
    except ImportError:
        raise InputError(
            f"{path} is a MATLAB 7.3 file, which needs h5py: pip install 'dmlsbm[formats]'."
        ) from None
    declared = 0

    def members(group: Any) -> Variables:
        # A link could lead to another file.
        hard = (name for name in group if isinstance(group.get(name, getlink=True), h5py.HardLink))
        return {name: group[name] for name in hard if not name.startswith("#")}

    def array(dataset: Any) -> np.ndarray:
        nonlocal declared
        if dataset.external or dataset.is_virtual:
            raise ValueError("it keeps data in other files")
        declared += dataset.nbytes
        check_declared(path, n_bytes=declared)
        return dataset[()]

    def matrix(node: Any) -> Any:
        if "MATLAB_sparse" in node.attrs:
            parts = {name: array(part).ravel() for name, part in members(node).items()}
            shape = int(node.attrs["MATLAB_sparse"]), parts["jc"].size - 1
            nothing = np.empty(0, np.int64)
            arrays = parts.get("data", nothing), parts.get("ir", nothing), parts["jc"]
            return sp.csc_array(arrays, shape=shape)
        is_text = node.attrs.get("MATLAB_class") == b"char"
        return array(node).T if isinstance(node, h5py.Dataset) and not is_text else None

    def variable(node: Any) -> Any:
        if isinstance(node, h5py.Dataset) and h5py.check_ref_dtype(node.dtype):
            return [matrix(node.file[reference]) for reference in array(node).ravel()]
        return matrix(node)

    variables: Variables = {}
    with h5py.File(file, "r") as root:
        for name, node in members(root).items():
            if isinstance(node, h5py.Group) and "MATLAB_sparse" not in node.attrs:
                fields = members(node).items()
                variables |= {f"{name}.{field}": variable(member) for field, member in fields}
            else:
                variables[name] = variable(node)
    return variables
