"""What each format means, and what is refused."""

import gzip
import subprocess
import sys

import fsspec
import igraph
import networkx as nx
import numpy as np
import pandas as pd
import pytest
import scipy.io
import scipy.sparse as sp
from format_writers import WRITERS, cell, save_mat73

import dmlsbm
from dmlsbm import Network
from dmlsbm.errors import InputError
from dmlsbm.sources.formats import read_format
from dmlsbm.sources.options import ReadOptions

PATH = np.array([[0, 1, 0], [1, 0, 2], [0, 2, 0.0]])
BANNER = "%%MatrixMarket matrix coordinate real general\n"


@pytest.fixture
def read(tmp_path):
    """Save files from a dict of texts, and read the folder."""

    def read(files, **options):
        for name, text in files.items():
            (tmp_path / name).write_bytes(text.encode() if isinstance(text, str) else text)
        return dmlsbm.read(tmp_path, **options)

    return read


def ties(network):
    """Each layer's entries, by the nodes' names; an undirected tie once."""
    found = {}
    for at, name in enumerate(network.layer_names):
        layer = network.layer(at)
        entries = (layer if network.directed else sp.triu(layer)).todok().items()
        found[name] = {(network.nodes[i], network.nodes[j]): w for (i, j), w in entries}
    return found


def test_mpx_keeps_isolated_actors_and_empty_layers_in_their_order(read):
    text = "-- note\n#LAYERS\nz,UNDIRECTED\ny,UNDIRECTED,LOOPS\n#ACTORS\n007,x\nalone,x\n"
    network = read({"a.mpx": text + '#EDGES\n007, "Lee, J", y\n"Lee, J",007,y\n'})
    assert list(network.nodes) == ["007", "alone", "Lee, J"]
    assert ties(network) == {"z": {}, "y": {("007", "Lee, J"): 1}}


def test_mpx_gives_direction_and_weights_layer_by_layer(read):
    text = (
        "#EDGE ATTRIBUTES\nmail,kind,STRING\nmail,weight,NUMERIC\n"
        "#LAYERS\nmail,DIRECTED\nkin,UNDIRECTED\n"
        "#EDGES\na,b,mail,x,2.5\na,b,kin\nb,a,kin\nb,c,kin\nb,c,kin\n"
    )
    both_ways = dict.fromkeys([("a", "b"), ("b", "a"), ("b", "c"), ("c", "b")], 1)
    assert ties(read({"a.mpx": text})) == {"mail": {("a", "b"): 2.5}, "kin": both_ways}
    assert ties(read({}, directed=False, weight=False)) == {
        "mail": {("a", "b"): 1},
        "kin": {("a", "b"): 1, ("b", "c"): 1},
    }


@pytest.mark.parametrize(
    "files",
    [
        {"a.mpx": "#TYPE multilayer\n#LAYERS\n1,1,UNDIRECTED\n#EDGES\n1,1,2,1\n1,1,1,2\n"},
        {"a.edges": "1 1 2 1 1\n1 1 1 2 1\n"},
    ],
)
def test_edges_between_layers_are_dropped_and_counted(read, files):
    network = read(files)
    assert ties(network) == {"1": {("1", "2"): 1}}
    assert network.notes["interlayer_dropped"] == 1


def test_side_files_name_layers_and_nodes(read):
    network = read(
        {
            "x_multiplex.edges.gz": gzip.compress(b"2 1 2 1\n1 2 3 0.5\n"),
            "x_layers.txt": "\ufefflayerID layerLabel\r\n1 Air France\r\n2 rail\r\n",
            "x_nodes.txt": "nodeID nodeLabel nodeLat\n1 CDG 49\n2 AMS 52\n3 LHR 51\n4 OSL 60",
        }
    )
    assert list(network.nodes) == ["CDG", "AMS", "LHR", "OSL"]
    assert ties(network) == {"Air France": {("AMS", "LHR"): 0.5}, "rail": {("CDG", "AMS"): 1}}


def test_labels_that_repeat_merge_no_nodes(read):
    network = read({"x.edges": "1 1 2 1\n", "x_nodes.txt": "nodeID nodeLabel\n1 Li\n2 Li\n"})
    assert ties(network) == {"1": {("1", "2"): 1}}


def test_plain_edge_lists_may_be_called_edges(read):
    assert ties(read({"a.edges": "1 2\n", "b.edges": "2 3\n"})) == {
        "a": {("1", "2"): 1},
        "b": {("2", "3"): 1},
    }


@pytest.mark.parametrize(
    "text",
    [
        BANNER + "% note\n\n3 3 4\n1 2 1\n2 1 1\n2 3 2\n3 2 2",
        "\ufeff%%MatrixMarket matrix coordinate integer symmetric\r\n3 3 2\r\n2 1 1\r\n3 2 2\r\n",
        "%%MatrixMarket matrix array real symmetric\n3 3\n0\n1\n0\n0\n2\n0\n",
    ],
)
def test_matrix_market_counts_from_one(read, text):
    assert ties(read({"a.mtx": text})) == {"a": {(1, 2): 1, (2, 3): 2}}


def test_a_size_line_is_no_edge_and_ids_are_no_sizes(read):
    big = str(10**18)
    network = read({"a.mtx": f"3 3 1\n{big} 7 2\n", "a.ids": f"7\n8\n{big}\n"})
    assert (list(network.nodes), network.notes["loops_dropped"]) == (["7", "8", big], 0)
    assert ties(network) == {"a": {("7", big): 2}}


def test_bare_indices_keep_nodes_without_edges(read):
    network = read({"a.mtx": "% pairs\n4 4 2\n2 3\n3 2\n"}, source=1, target="2")
    assert (list(network.nodes), ties(network)) == (list("1234"), {"a": {("2", "3"): 1}})


def test_a_node_list_names_the_rows_of_matrices(tmp_path):
    np.savez(tmp_path / "net.npz", t10=PATH, t2=2 * PATH, truth=[0, 0, 1])
    (tmp_path / "names.txt").write_text("c\nb\na\n")
    assert ties(dmlsbm.read(tmp_path, node_list=tmp_path / "names.txt")) == {
        "t2": {("c", "b"): 2, ("b", "a"): 4},
        "t10": {("c", "b"): 1, ("b", "a"): 2},
    }


def save_mat5(path, variables):
    cells = {name: cell(v) if isinstance(v, list) else v for name, v in variables.items()}
    scipy.io.savemat(path, cells)


ARROW = np.triu(PATH)


@pytest.mark.parametrize("save", [save_mat5, save_mat73])
@pytest.mark.parametrize(
    ("variables", "names"),
    [
        ({"A": [ARROW, sp.csc_array(2 * ARROW)], "k": np.ones((1, 1))}, ["1", "2"]),
        ({"A": np.dstack([ARROW, 2 * ARROW, 3 * ARROW]), "gt": np.ones((3, 1))}, ["1", "2", "3"]),
        ({"A10": 2 * ARROW, "A9": sp.csc_array(ARROW)}, ["A9", "A10"]),
        ({"net": {"a": ARROW, "b": 2 * ARROW}}, ["net.a", "net.b"]),
    ],
)
def test_matlab_cells_arrays_variables_and_structs(tmp_path, save, variables, names):
    save(tmp_path / "net.mat", variables)
    network = dmlsbm.read(tmp_path / "net.mat", directed=True)
    assert network.layer_names == names
    for at in range(len(names)):
        np.testing.assert_array_equal(network.layer(at).toarray(), (at + 1) * ARROW)


def test_matlab_variables_that_compete_are_chosen_by_name(tmp_path):
    save_mat5(tmp_path / "net.mat", {"A": [PATH, PATH], "total": 2 * PATH})
    with pytest.raises(InputError, match=r"A \(2 of 3 x 3\), total .*--layer"):
        dmlsbm.read(tmp_path / "net.mat")
    assert dmlsbm.read(tmp_path / "net.mat", layer="A").n_layers == 2


@pytest.mark.parametrize(
    "text",
    [
        ",a,b,c\na,0,1,0\nb,1,0,2.5\nc,0,2.5,0\n",
        '"a" "b" "c"\n"a" NA 1 0\n"b" 1 NA 2.5\n"c" 0 2.5 NA\n',
        "Who helps whom;;;\r\n;;;\r\nname;c;a;b\r\na;;;1\r\nb;2,5;1;\r\nc;;;2,5\r\n",
        ",,a,b,c,note\n,a,0,1,0,new\n,b,1,0,2.5,old\n,,-,-,-,\n,c,0,2.5,0,\n",
        "\ta\tb\tc\t\na\t0\t1\t0\t\nb\t1\t0\t2.5\t\nc\t0\t2.5\t0\t\n",
    ],
)
def test_adjacency_tables_are_aligned_by_name(read, text):
    network = read({"x.csv": text, "y.csv": ",d,a\nd,0,1\na,1,0\n"})
    assert ties(network) == {"x": {("a", "b"): 1, ("b", "c"): 2.5}, "y": {("a", "d"): 1}}


@pytest.mark.parametrize("text", [",0,1\n0,5,6\n1,6,7\n2,7,8\n", "5,6\n6,7\n7,8\n"])
def test_small_edge_tables_are_no_adjacency_tables(tmp_path, text):
    (tmp_path / "a.csv").write_text(text)
    assert read_format([str(tmp_path / "a.csv")], ReadOptions()) is None


def test_a_damaged_matlab_tag_is_refused(tmp_path):
    save_mat5(tmp_path / "a.mat", {"A": PATH})
    data = bytearray((tmp_path / "a.mat").read_bytes())
    data[-PATH.nbytes - 8] = 99  # the type of the values
    (tmp_path / "a.mat").write_bytes(data)
    with pytest.raises(InputError, match="damaged at byte"):
        dmlsbm.read(tmp_path / "a.mat")


def test_a_workbook_has_an_adjacency_table_a_sheet(tmp_path):
    with pd.ExcelWriter(tmp_path / "net.xlsx") as book:
        for name in "work", "kin":
            pd.DataFrame(PATH, list("abc"), list("abc")).to_excel(book, sheet_name=name)
    layer = {("a", "b"): 1, ("b", "c"): 2}
    assert ties(dmlsbm.read(tmp_path / "net.xlsx")) == {"work": layer, "kin": layer}


@pytest.mark.parametrize(
    ("files", "options", "message"),
    [
        ({"a.mpx": "#EDGES\na,b,x\na;b;x\n"}, {}, "Line 3 .* not an edge"),
        ({"a.mpx": "#EGDES\na,b,x\n"}, {}, "Line 1 .* not a section"),
        ({"a.mpx": '#EDGES\na,"b,x\nc,d,x\n'}, {}, "Line 2 .* quote"),
        ({"a.mpx": "a,x,b,x\n"}, {}, "TYPE multilayer"),
        ({"a.mpx": "#LAYERS\nx,BOTH\n"}, {}, "DIRECTED or UNDIRECTED"),
        ({"a.mpx": "é,b,x".encode("cp1252")}, {}, "--encoding"),
        ({"a.mpx": "a" * 2**18}, {}, "line of over"),
        ({"a.mpx": "a,b,x\n"}, {"every": "1h"}, "no use for every"),
        ({"a.mpx": "a,b,x\n", "b.csv": "c,d\n"}, {}, r"b\.csv together with"),
        ({"a.edges": "1 2 1 1700000000\n"}, {}, "which columns"),
        ({"a.mtx": BANNER + "2 2 1\n1 2 1\n"}, {}, "'a' is not symmetric.*--directed"),
        ({"a.mtx": BANNER + "2 2 1\n1 2 1,5\n"}, {}, "'1 2 1,5'"),
        ({"a.mtx": BANNER + "2 2 1\n1 3 1\n"}, {}, "out of bounds"),
        ({"a.mtx": BANNER + "2 2 2\n1 2 1\n"}, {}, "Truncated"),
        ({"a.mtx": BANNER + "2 3 0\n"}, {}, "2 x 3"),
        ({"a.mtx": BANNER + "3 3 0\n", "b.mtx": BANNER + "2 2 0\n"}, {}, "'b' is 2 x 2.*3 x 3"),
        ({"a.mtx": BANNER + f"{10**9} {10**9} 0\n"}, {}, "declares 1,000,000,000 nodes"),
        ({"a.mtx": BANNER + f"9 9 {10**15}\n"}, {}, "declares .* GB"),
        ({"a.mtx": "5 5 3\n1 2 1\n"}, {}, "declares 3 entries, but 1"),
        ({"a.csv": ",a,b,Total\na,0,1,1\nb,1,0,1\nTotal,1,1,2\n"}, {}, "Remove the totals"),
        ({"a.mat": b"# Created by Octave\n" * 9}, {}, r"Cannot read .*a\.mat"),
        ({"a.csv": ",a,b,c\na,0,1,0\nb,1,0,0\nd,0,0,0\n"}, {}, "'c' names a row or a column"),
        ({"a.csv": ",a,b,c\na,0,1,0\nb,1,0,x\nc,0,0,0\n"}, {}, "Row 'b', column 'c'"),
        ({"a.csv": ",a,b,c\na,0,1,0\nb,1,0,NA\nc,0,0,0\n"}, {}, "weight nan"),
    ],
)
def test_refusals_name_the_cause(read, files, options, message):
    with pytest.raises(InputError, match=message):
        read(files, **options)


@pytest.mark.parametrize(("name", "save"), [("a.npy", np.save), ("a.npz", np.savez)])
def test_nothing_is_unpickled(tmp_path, name, save):
    save(tmp_path / name, cell([sp.csr_array(PATH)]))
    with pytest.raises(InputError, match="pickled"):
        dmlsbm.read(tmp_path / name)


def test_declared_shapes_and_indices_are_not_trusted(tmp_path):
    with open(tmp_path / "a.npy", "wb") as file:
        header = {"descr": "<f8", "fortran_order": False, "shape": (9, 10**7, 10**7)}
        np.lib.format.write_array_header_1_0(file, header)
    parts = {"format": "csc", "data": [1.0], "shape": [2, 2]}
    np.savez(tmp_path / "b.npz", **parts, indices=[10**8], indptr=[0, 1, 1])
    np.savez(tmp_path / "c.npz", **parts, indices=[1], indptr=[0, 10**8, 0])
    sp.save_npz(tmp_path / "d.npz", sp.coo_array((10**12, 10**12)))
    causes = {"a.npy": "GB", "b.npz": "indices", "c.npz": "backwards", "d.npz": "nodes"}
    for name, cause in causes.items():
        with pytest.raises(InputError, match=cause):
            dmlsbm.read(tmp_path / name)


@pytest.mark.parametrize("write", WRITERS, ids=lambda write: write.__name__)
def test_urls(tmp_path, write):
    given = write(tmp_path, [sp.csr_array(PATH)] * 2, False)
    fsspec.filesystem("memory").put(f"{tmp_path}/", f"/{tmp_path.name}", recursive=True)
    url = f"memory://{given.relative_to(tmp_path.parent)}"
    assert ties(dmlsbm.read(url)) == ties(dmlsbm.read(given))


def test_graphs_are_aligned_by_name():
    first, second = nx.Graph([("a", "b")]), nx.Graph([("c", "a", {"weight": 3}), ("c", "c")])
    second.add_node(("no", "tie"))
    third = igraph.Graph([(0, 1), (0, 1)], vertex_attrs={"name": ["c", "b"]})
    network = Network.from_layers({"x": first, "y": second, "z": third})
    assert list(network.nodes) == ["a", "b", "c", ("no", "tie")]
    assert ties(network) == {"x": {("a", "b"): 1}, "y": {("a", "c"): 3}, "z": {("b", "c"): 1}}
    assert network.notes["loops_dropped"] == 1
    assert list(Network.from_layers([first], nodes=["z", "b"]).nodes) == ["z", "b", "a"]


def test_one_directed_graph_makes_the_network_directed():
    network = Network.from_layers([nx.DiGraph([(0, 1)]), nx.Graph([(0, 1)])])
    assert ties(network) == {0: {(0, 1): 1}, 1: {(0, 1): 1, (1, 0): 1}}


@pytest.mark.parametrize("convert", [nx.MultiGraph, igraph.Graph.from_networkx])
def test_a_multigraph_is_split_by_attribute(convert):
    rows = [
        (0, 1, {"year": 10, "weight": 1}),
        (0, 1, {"year": 9}),
        (1, 0, {"year": 10, "weight": 2}),
    ]
    graph = convert(nx.MultiGraph(rows))
    network = Network.from_layers(graph, layer_attribute="year")
    assert list(ties(network).items()) == [(9, {(0, 1): 1}), (10, {(0, 1): 3})]
    with pytest.raises(InputError, match="layer_attribute"):
        Network.from_layers(graph)


def test_graphs_that_cannot_be_layers():
    with pytest.raises(InputError, match="graphs only"):
        Network.from_layers([nx.path_graph(3), PATH])
    with pytest.raises(InputError, match="no number"):
        Network.from_layers([nx.Graph([(0, 1, {"weight": "heavy"})])])


def test_matrices_load_no_reader():
    code = (
        "import sys, dmlsbm; dmlsbm.Network.from_layers([[[0, 1], [1, 0]]]);"
        "assert not {'pyarrow', 'networkx', 'igraph', 'h5py'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


def test_frames_are_aligned_by_their_labels():
    frame = pd.DataFrame([[0, 2, 0], [2, 0, 0], [0, 0, 0]], list("abc"), list("abc"))
    forms = [frame, frame.iloc[::-1, ::-1], frame.iloc[:, ::-1], frame.iloc[:2, :2]]
    network = dmlsbm.Network.from_layers([*forms, frame.reset_index(drop=True)])
    assert network.nodes.tolist() == ["a", "b", "c"]
    for layer in range(5):
        np.testing.assert_array_equal(network.layer(layer).toarray(), frame)

    assert dmlsbm.Network.from_layers(frame, nodes="cba").layer(0)[1, 2] == 2
    assert dmlsbm.Network.from_layers({"x": frame}, nodes="pqr").layer("x")[0, 1] == 2
    with pytest.raises(dmlsbm.InputError, match="'c' names a row or a column, but not both"):
        dmlsbm.Network.from_layers([frame.rename(columns={"c": "d"})])
    with pytest.raises(dmlsbm.InputError, match="frames only"):
        dmlsbm.Network.from_layers([frame, frame.to_numpy()])


def test_a_misspelt_keyword_is_answered_with_the_right_one():
    with pytest.raises(TypeError, match="Did you mean 'separator'"):
        dmlsbm.read("edges.csv", sep=";")
