"""Event logs."""

from datetime import date, timedelta

import pandas as pd
import pytest
from edge_lists import ties, written

import dmlsbm
from dmlsbm import InputError, Network


def log(times, **options):
    return Network.from_edges(
        {"i": ["a"] * len(times), "j": ["b"] * len(times), "t": times}, **options
    )


def counts(network):
    return {layer: weight for (layer, *_), weight in ties(network).items()}


@pytest.mark.parametrize(
    "times",
    [
        [1706745599, 1706659200, 1706832000],
        ["1706745599.5", "1706659200", "1.706832e9"],
        ["2024-01-31 23:59:59", "2024-01-31", "2024-02-02T00:00"],
        ["2024-02-01T00:30:00+01:00", "2024-01-31T00:00:00Z", "2024-02-02T00:00:00Z"],
        ["2024-02-01T00:30:00+01:00", "2024/1/31", "2024-02-02 00:00:00 UTC"],
        ["31/01/2024 23:59", "31.1.2024", "02/02/2024"],
        ["1/31/24 11:59 PM", "1/31/24", "2/2/24 12:00 AM"],
        ["31 January 2024", "31-Jan-24", "Feb 2, 2024"],
        [date(2024, 1, 31), date(2024, 1, 31), date(2024, 2, 2)],
        pd.to_datetime(
            ["2024-02-01 08:00", "2024-01-31 09:00", "2024-02-03"], format="mixed"
        ).tz_localize("Asia/Tokyo"),
    ],
)
def test_events_add_up_in_their_bins_however_they_are_written(times):
    assert counts(log(times, every="1d")) == {"2024-01-31": 2, "2024-02-02": 1}


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"every": "1w"}, {"2023-12-28": 2, "2024-02-29": 1}),
        (
            {"every": "1w", "start": "2024-01-01"},
            {"2023-12-25": 1, "2024-01-01": 1, "2024-02-26": 1},
        ),
        ({"every": "1mo"}, {"2023-12": 1, "2024-01": 1, "2024-03": 1}),
        ({"every": "1y", "start": date(2023, 9, 1)}, {"2023-09": 3}),
        ({"every": timedelta(days=365)}, {"2023-12-19": 3}),
    ],
)
def test_bins(options, expected):
    assert counts(log(["2023-12-31", "2024-01-01", "2024-03-01"], **options)) == expected


def test_bare_numbers():
    assert log([-1, 25, 100], every=10).layer_names == ["-10", "20", "100"]
    assert log(["1.500"], every=1).layer_names == ["1"]
    assert log([0.3], every="0.1").layer_names == ["0.3"]
    assert log([1706745599000], every="1h", time_unit="ms").layer_names == ["2024-01-31T23:00:00"]


@pytest.mark.parametrize("number", [45294, 20240131])
def test_dates_saved_as_numbers_are_not_taken_for_seconds(number):
    with pytest.raises(InputError, match="bare numbers are seconds"):
        Network.from_edges({"i": [1], "j": [2], "Date": [number]}, every="1d")


def test_mirrored_events_add_up_and_a_stated_layer_splits_the_bins():
    frame = {"i": ["a", "b"], "j": ["b", "a"], "time": [1, 2], "weight": [2, 2], "type": ["x", "y"]}
    assert counts(Network.from_edges(frame, every=5)) == {"0": 4}
    assert counts(Network.from_edges(frame, every=5, layer="type")) == {"0 x": 2, "0 y": 2}


def test_the_whole_input_decides_between_day_and_month(tmp_path):
    path = written(tmp_path, "i,j,date\n" + "1,2,01/02/2024\n" * 3000)
    with pytest.raises(InputError, match="day or the month"):
        dmlsbm.read(path, every="1d")
    assert dmlsbm.read(path, every="1d", day_first=False).layer_names == ["2024-01-02"]
    path.write_text(path.read_text() + "1,2,13/02/2024\n")
    assert dmlsbm.read(path, every="1d").layer_names == ["2024-02-01", "2024-02-13"]


@pytest.mark.parametrize(
    ("times", "options", "message"),
    [
        (["13/01/2024", "01/13/2024"], {}, "day or the month"),
        (["24/01/15"], {}, "day or the month"),
        (["01/13/2024"], {"day_first": True}, "not a date"),
        (["2024-01-01", "10:30"], {}, "Row 2 .* not a date"),
        ([1706745599000], {}, "--time-unit"),
        (["45294.4", "45306.7"], {}, "day numbers"),
        ([1.0, None], {}, "Row 2 .* no time"),
        ([1], {"every": "1M"}, "Cannot read every"),
        ([1], {"every": 0}, "Cannot read every"),
        ([1], {"start": "soon"}, "--start"),
    ],
)
def test_doubtful_times_are_refused(times, options, message):
    with pytest.raises(InputError, match=message):
        log(times, **{"every": "1d", **options})


@pytest.mark.parametrize(
    ("name", "raw", "options"),
    [
        ("primary-school", "primaryschool.csv.gz", {"every": "1h"}),
        ("college-msg", "CollegeMsg.txt", {"time": 3, "every": "1w", "start": 1082040961}),
    ],
)
def test_published_logs_match_their_clean_tables(real_data, name, raw, options):
    directed = name == "college-msg"
    network = dmlsbm.read(real_data / name / "raw" / raw, directed=directed, **options)
    clean = dmlsbm.read(real_data / name / "edges.csv.gz", directed=directed)
    assert list(network.nodes) == list(clean.nodes)
    assert network.n_layers == clean.n_layers
    for layer in range(clean.n_layers):
        assert (network.layer(layer) != clean.layer(layer)).nnz == 0
