"""Writers of each format, for tests and benchmarks.

Each takes a folder, a list of CSR layers and whether they are directed, and returns what to read.
"""

import h5py
import numpy as np
import pandas as pd
import scipy.io
import scipy.sparse as sp


def edge_frame(layers, directed):
    """Nodes and layers are numbered from 1."""
    pieces = [sp.coo_array(layer if directed else sp.triu(layer)) for layer in layers]
    return pd.concat(
        pd.DataFrame({"source": a.row + 1, "target": a.col + 1, "layer": at, "weight": a.data})
        for at, a in enumerate(pieces, 1)
    )


def mpx(folder, layers, directed):
    kind = "DIRECTED" if directed else "UNDIRECTED"
    (folder / "net.mpx").write_text(
        "#TYPE\nmultiplex\n\n#EDGE ATTRIBUTES\nweight,NUMERIC\n\n#LAYERS\n"
        + "".join(f"{at + 1},{kind}\n" for at in range(len(layers)))
        + "\n#ACTORS\n"
        + "".join(f"{at + 1}\n" for at in range(layers[0].shape[0]))
        + "\n#EDGES\n"
        + edge_frame(layers, directed).to_csv(index=False, header=False)
    )
    return folder / "net.mpx"


def _edges(folder, layers, directed, columns):
    rows = edge_frame(layers, directed)[columns]
    rows.to_csv(folder / "net_multiplex.edges", sep=" ", index=False, header=False)
    for kind, count in ("layer", len(layers)), ("node", layers[0].shape[0]):
        labels = "".join(f"{at + 1} {kind}{at + 1}\n" for at in range(count))
        (folder / f"net_{kind}s.txt").write_text(f"{kind}ID {kind}Label\n{labels}")
    return folder / "net_multiplex.edges"


def comune(folder, layers, directed):
    return _edges(folder, layers, directed, ["layer", "source", "target", "weight"])


def muxviz(folder, layers, directed):
    return _edges(folder, layers, directed, ["source", "layer", "target", "layer", "weight"])


def market(folder, layers, directed):
    for at, layer in enumerate(layers):
        symmetry = "general" if directed else "symmetric"
        scipy.io.mmwrite(folder / f"week{at}.mtx", layer, symmetry=symmetry)
    return folder


def bare_market(folder, layers, directed):
    for at, layer in enumerate(layers):
        rows, n = edge_frame([layer], directed).drop(columns="layer"), layer.shape[0]
        text = rows.to_csv(sep=" ", index=False, header=False)
        (folder / f"week{at}.mtx").write_text(f"{n} {n} {len(rows)}\n{text}")
    return folder


def npz(folder, layers, directed):
    for at, layer in enumerate(layers):
        sp.save_npz(folder / f"week{at}.npz", layer.asformat(("csr", "csc", "coo")[at % 3]))
    return folder


def npy(folder, layers, directed):
    np.save(folder / "net.npy", [layer.toarray() for layer in layers])
    return folder / "net.npy"


def cell(values):
    cells = np.empty(len(values), object)
    for at, value in enumerate(values):
        cells[at] = value
    return cells


def mat5(folder, layers, directed):
    scipy.io.savemat(folder / "net.mat", {"A": cell(layers)}, do_compression=directed)
    return folder / "net.mat"


def save_mat73(path, variables):
    """MATLAB's HDF5 layout: arrays transposed, sparse ones as groups, cells as references."""

    def put(group, name, value):
        if isinstance(value, list):
            store = group.file.require_group("#refs#")
            references = [[put(store, str(len(store)), member).ref] for member in value]
            node = group.create_dataset(name, data=references, dtype=h5py.ref_dtype)
        elif isinstance(value, dict):
            node = group.create_group(name)
            for field, member in value.items():
                put(node, field, member)
        elif sp.issparse(value):
            node, value = group.create_group(name), value.tocsc()
            node.attrs["MATLAB_sparse"] = np.uint64(value.shape[0])
            node["jc"] = value.indptr.astype(np.uint64)
            if value.nnz:
                node["ir"], node["data"] = value.indices.astype(np.uint64), value.data
        else:
            node = group.create_dataset(name, data=value.T)
        return node

    with h5py.File(path, "w", userblock_size=512) as file:
        for name, value in variables.items():
            put(file, name, value)
    with open(path, "r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\0\2IM")


def mat73(folder, layers, directed):
    save_mat73(folder / "net.mat", {"A": list(layers)})
    return folder / "net.mat"


def adjacency(folder, layers, directed):
    names = [f"n{at}" for at in range(layers[0].shape[0])]
    for at, layer in enumerate(layers):
        pd.DataFrame(layer.toarray(), names, names).to_csv(folder / f"week{at}.csv")
    return folder


WRITERS = [mpx, comune, muxviz, market, bare_market, npz, npy, mat5, mat73, adjacency]
