"""Edge tables as people save them."""

import bz2
import gzip
import lzma
import subprocess
import sys
import zipfile
from contextlib import suppress

import fsspec
import pandas as pd
import pytest
from edge_lists import ties, written
from hypothesis import given, settings
from hypothesis import strategies as st

import dmlsbm
from dmlsbm import InputError
from dmlsbm.network import as_network
from dmlsbm.sources.tables import text as text_reader

CLEAN = "source,target,layer,weight\nana,bo,work,1.5\nbo,zoë,work,2\nana,zoë,home,1200\n"
TIES = {("work", "ana", "bo"): 1.5, ("work", "bo", "zoë"): 2, ("home", "ana", "zoë"): 1200}
HEADER, BODY = CLEAN.split("\n", 1)

SAVED = {
    "semicolons and decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "thousands": CLEAN.replace(",", ";").replace(".", ",").replace("1200", "1.200"),
    "quoted thousands": CLEAN.replace("1200", '"1,200.00"'),
    "tabs": CLEAN.replace(",", "\t"),
    "aligned": CLEAN.replace(",", " \t  ").replace("\n", " \n "),
    "typed": CLEAN.replace(",", ", ").replace("zoë", '"zoë"'),
    "windows": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "old mac": CLEAN.replace("\n", "\r"),
    "no last newline": CLEAN.rstrip(),
    "title": "Our survey, 2024\n\n" + CLEAN,
    "title from a spreadsheet": "Our survey,,,\n,,,\n" + CLEAN + ",,,\n,,,\n",
    "comments": "# a, b, c, d\n#x\n" + CLEAN.replace("2\n", "2\n% one, two, three, 4\n#note\n"),
    "commented header": "# Nodes: 3\n# FromNodeId,ToNodeId,Layer,Weight\n" + BODY,
    "joined files": CLEAN.replace("2\n", f"2\n\ufeff{HEADER}\n"),
    "other names": "SRC,Dst,Edge type,Count\n" + BODY,
    "row names from R": HEADER + "\n" + "".join(f"9,{row}\n" for row in BODY.split()),
    "notes on two lines": HEADER + ",note\n" + BODY.replace("\n", ',"x\ny"\n'),
}


@pytest.mark.parametrize("chunk", [40, 2**24])
@pytest.mark.parametrize("way", SAVED)
def test_ways_of_saving_give_the_clean_result(tmp_path, monkeypatch, way, chunk):
    monkeypatch.setattr(text_reader, "_CHUNK_BYTES", chunk)
    network = dmlsbm.read(written(tmp_path, SAVED[way]))
    assert ties(network) == TIES
    assert (network.n_nodes, network.notes["rows"]) == (3, 3)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("1 2 1082040961\n3 4 1082155839\n", r"(?s)1 \| 2 \| 1082040961.*--time"),
        ("node1 node2\nnode2 node3\n", "--header"),
        ("1 2 0,5\n2 3 1,5\n", r"1 \| 2 \| 0,5"),
        ("person,friend\nana,bo\n", "--header"),
        (CLEAN.encode("cp1252"), "--encoding"),
        (CLEAN.encode("utf-16"), "--encoding"),
        (CLEAN.encode("utf-16-le"), "--encoding"),
        (CLEAN + "ana,bo\n", "'ana,bo'.* 2 cells, not 4"),
        (CLEAN + "ana,,work,1\n", "Row 4 .* no target"),
        (CLEAN + "ana,bo,work,n/a\n", "Row 4 .*layer 'work'.*'n/a'"),
        (CLEAN + "ana,bo,work,NaN\n", "Row 4 .*layer 'work'.*nan"),
        ('from,to\na,"b\nc,d\n', "quote"),
        ('from,to,note\na,b,"c\nd,e,f\n', "quote"),
        ("from;to;weight\na;b;1.200\n", "--decimal"),
        ('from,to,weight\na,b,"1,200"\n', "--decimal"),
        ("from,to,year,relation\na,b,2020,x\n", "'year' or 'relation'"),
        ("from,to,time\na,b,5\n", "--every"),
        ("from,to\n", "no edges"),
        ("", "no edges"),
        ("ana\nbo\n", "one column"),
        pytest.param("a," * 100_000, "limit", id="long line"),
    ],
)
def test_faults_and_ambiguity_are_named(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        dmlsbm.read(written(tmp_path, text))


@pytest.mark.parametrize(
    ("text", "options", "tie"),
    [
        ("1 2\n", {}, ("edges", "1", "2")),
        ("Ann Lee\tBo Li\nBo Li\tAnn Lee\n", {}, ("edges", "Ann Lee", "Bo Li")),
        ("#a,#b\n#b,#a\n", {}, ("edges", "#a", "#b")),
        ("a b\nb a\n", {}, ("edges", "a", "b")),
        ("buyer,seller\n1,2\n", {}, ("edges", "1", "2")),
        ("ana,bo\n", {"header": False}, ("edges", "ana", "bo")),
        ("x 1 2\n", {"layer": "1"}, ("x", "1", "2")),
        ("P,Q,R\nx,y,z\n", {"source": "r", "target": 2, "layer": "P"}, ("x", "y", "z")),
        ("Source,Target,Type\na,b,Undirected\n", {}, ("edges", "a", "b")),
        ("from:to\na:b\n", {"separator": ":"}, ("edges", "a", "b")),
        ("from,to\nb,é\n".encode("utf-16"), {"encoding": "utf-16"}, ("edges", "b", "é")),
    ],
)
def test_columns_are_found_or_given(tmp_path, text, options, tie):
    network = dmlsbm.read(written(tmp_path, text), **options)
    assert ties(network) == {tie: 1}


def test_a_late_fault_gives_its_row_in_the_whole_file(tmp_path, monkeypatch):
    monkeypatch.setattr(text_reader, "_CHUNK_BYTES", 100)
    with pytest.raises(InputError, match="Row 151 of"):
        dmlsbm.read(written(tmp_path, CLEAN + BODY * 49 + "a,b,c,inf\n"))


@pytest.mark.parametrize(("suffix", "codec"), [("gz", gzip), ("bz2", bz2), ("xz", lzma)])
def test_compressed_files_are_read_whole_or_not_at_all(tmp_path, suffix, codec):
    packed = codec.compress(CLEAN.encode())
    assert ties(dmlsbm.read(written(tmp_path, packed, f"e.csv.{suffix}"))) == TIES
    with pytest.raises(InputError, match="Cannot read"):
        dmlsbm.read(written(tmp_path, packed[:-12], f"e.csv.{suffix}"))


def test_a_zip_must_hold_one_file(tmp_path):
    for name in "ab":
        with zipfile.ZipFile(tmp_path / "e.zip", "a") as archive:
            archive.writestr(name, CLEAN)
        if name == "a":
            assert ties(dmlsbm.read(tmp_path / "e.zip")) == TIES
    with pytest.raises(InputError, match="2 files"):
        dmlsbm.read(tmp_path / "e.zip")


@settings(max_examples=300)
@given(
    way=st.sampled_from(list(SAVED)),
    edits=st.lists(st.tuples(st.integers(0, 90), st.integers(0, 30), st.binary(max_size=2))),
    mark=st.sampled_from(b'",;\n\r\t #'),
)
def test_mangled_files_give_a_network_or_a_message(tmp_path, way, edits, mark):
    data = SAVED[way].encode()
    for at, cut, noise in edits[:3]:
        data = data[:at] + noise + bytes([mark]) + data[at + cut :]
    with suppress(InputError):
        network = dmlsbm.read(written(tmp_path, data))
        assert network.n_edges == len(ties(network))


def test_each_file_is_a_layer(tmp_path):
    written(tmp_path, "to,from\nb,a\n", "day10.csv")
    written(tmp_path, gzip.compress(b"1\t2\n"), "day2.tsv.gz")
    written(tmp_path, "", "day3.csv")
    written(tmp_path, "About these files", "README.txt")
    for inputs in (tmp_path, tmp_path / "day*", [tmp_path / "day*", tmp_path / "day2.tsv.gz"]):
        network = dmlsbm.read(inputs, directed=True)
        assert network.layer_names == ["day2", "day3", "day10"]
        assert ties(network) == {("day2", "1", "2"): 1, ("day10", "a", "b"): 1}
        assert network.notes["rows"] == 2


def test_files_of_one_name_take_their_folders_and_keep_their_order(tmp_path):
    paths = [written(tmp_path, "1 2\n", f"{season}/e.txt") for season in ("spring", "autumn")]
    assert as_network(paths).layer_names == ["spring/e", "autumn/e"]


def test_shards_and_partitions_are_one_table(tmp_path):
    frame = pd.read_csv(written(tmp_path, CLEAN))
    frame.to_parquet(tmp_path / "partitioned", partition_cols=["layer"])
    for at in range(3):
        frame[at : at + 1].to_csv(written(tmp_path, "", f"shards/{at}.csv"), index=False)
        frame.iloc[at : at + 1, :2].to_parquet(written(tmp_path, "", f"spark/part-0000{at}"))
    written(tmp_path, "", "spark/_SUCCESS")
    assert ties(dmlsbm.read(tmp_path / "partitioned")) == TIES
    assert ties(dmlsbm.read(tmp_path / "shards")) == ties(as_network(frame)) == TIES
    assert ties(dmlsbm.read(tmp_path / "spark")) == {("spark", *tie[1:]): 1 for tie in TIES}

    frame.rename(columns={"layer": "site"}).to_parquet(tmp_path / "sites", partition_cols=["site"])
    with pytest.raises(InputError, match="'site' are layers"):
        dmlsbm.read(tmp_path / "sites")
    assert ties(dmlsbm.read(tmp_path / "sites", layer="site")) == TIES
    with pytest.raises(InputError, match="Only one of"):
        dmlsbm.read([tmp_path / "shards", tmp_path / "spark"])


def test_each_sheet_is_a_layer(tmp_path):
    with pd.ExcelWriter(path := tmp_path / "book.xlsx") as book:
        for name in ("work", "home"):
            rows = pd.DataFrame({"From": [1.0], "To": [name]})
            rows.to_excel(book, sheet_name=name, startrow=2, startcol=1, index=False)
        pd.DataFrame({"Id": [1], "Label": ["x"]}).to_excel(book, sheet_name="nodes", index=False)
    assert ties(dmlsbm.read(path)) == {("work", "1", "work"): 1, ("home", "1", "home"): 1}
    assert list(dmlsbm.read(path, sheet="home").nodes) == ["1", "home"]


def test_a_table_of_nodes_is_never_taken_for_a_layer(tmp_path):
    written(tmp_path, "Source,Target\n1,2\n")
    nodes = written(tmp_path, "Id,Label\n1,a\n2,b\n3,c\n", "nodes.csv")
    with pytest.raises(InputError, match="--node-list"):
        dmlsbm.read(tmp_path)
    assert list(dmlsbm.read(tmp_path, node_list=nodes).nodes) == ["1", "2", "3"]


def test_likely_slips_are_pointed_out(tmp_path, caplog):
    assert dmlsbm.read(written(tmp_path, CLEAN + "a,b,Work,1\n")).n_layers == 3
    assert "'Work' and 'work'" in caplog.text
    assert dmlsbm.read(written(tmp_path, CLEAN.replace("layer", "tissue"))).n_layers == 1
    assert "'tissue' names layers" in caplog.text


def test_urls_and_stores(tmp_path):
    fsspec.filesystem("memory").pipe(f"/{tmp_path.name}/e.csv", CLEAN.encode())
    for ending in ("", "/e.csv", "/*.csv"):
        assert ties(dmlsbm.read(f"memory://{tmp_path.name}{ending}")) == TIES
    dmlsbm.read(f"memory://{tmp_path.name}").to_zarr(tmp_path / "e.zarr")
    assert ties(dmlsbm.read(tmp_path / "e.zarr")) == TIES
    with pytest.raises(InputError, match="directed cannot apply"):
        dmlsbm.read(tmp_path / "e.zarr", directed=True)
    with pytest.raises(InputError, match="Cannot find memory://nowhere/e") as caught:
        dmlsbm.read("memory://ana:secret@nowhere/e.csv")
    assert "secret" not in str(caught.value)


def test_a_small_file_loads_no_heavy_library(tmp_path):
    heavy = {"pandas", "dask.dataframe", "distributed", "zarr"}
    log = written(tmp_path, "from, to, time\na, b, 2024-01-01\n,,\n", "log.csv")
    script = (
        f"import sys, dmlsbm; dmlsbm.read({str(written(tmp_path, CLEAN))!r}).nodes;"
        f"dmlsbm.read({str(log)!r}, every='1d'); print({heavy} & sys.modules.keys())"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "set()"
