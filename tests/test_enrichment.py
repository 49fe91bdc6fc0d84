import gzip

import numpy as np
import pandas as pd
import pytest
from scipy.stats import false_discovery_control, fisher_exact

import dmlsbm
from dmlsbm import InputError, enrich

LABELS = {name: at // 4 for at, name in enumerate(["007", "7", "NA", "d", "e", "f", "g", "h"])}
ROWS = [f"{name},{'red' if label == 0 else 'blue'}" for name, label in LABELS.items()]
TABLE = "\n".join(["node,class", *ROWS]) + "\n"
GMT = "red\tclass\t007\t7\tNA\td\nblue\tclass\te\tf\tg\th\n"


def found(annotations, labels=LABELS, **options):
    table = enrich(labels, annotations, **options)
    return table[["annotation", "overlap", "annotation_size"]].to_numpy().tolist()


def test_p_values_are_fishers_and_q_values_correct_for_every_pair():
    rng = np.random.default_rng(0)
    labels = rng.integers(-1, 5, 300)
    sets = {f"s{at}": set(rng.choice(330, rng.integers(5, 60)).tolist()) for at in range(25)}
    sets["planted"] = set(np.flatnonzero(labels == 2)[:20].tolist())
    universe, expected = set(np.flatnonzero(labels >= 0).tolist()), {}
    for group in range(5):
        inside = set(np.flatnonzero(labels == group).tolist())
        for name, members in sets.items():
            sides = inside, universe - inside
            counts = [[len(side & members), len(side - members)] for side in sides]
            expected[group, name] = fisher_exact(counts, alternative="greater").pvalue
    corrected = dict(zip(expected, false_discovery_control(list(expected.values())), strict=True))

    table = enrich(dict(enumerate(labels)), sets, alpha=1, min_size=1)
    pairs = list(zip(table["group"], table["annotation"], strict=True))
    np.testing.assert_allclose(table["p_value"], [expected[pair] for pair in pairs], rtol=1e-9)
    np.testing.assert_allclose(table["q_value"], [corrected[pair] for pair in pairs], rtol=1e-9)
    assert all(expected[pair] == 1 for pair in expected.keys() - set(pairs))
    assert table.attrs["tests"] == len(expected)
    assert table.attrs["matched"] == len(universe & set().union(*sets.values()))


def test_a_group_with_nothing_significant_says_so():
    labels = dict(enumerate(np.arange(60) // 20))
    table = enrich(labels, {"first": [*range(18), 25]})
    assert table["significant"].tolist() == [True, False, False]
    assert table["annotation"].tolist() == ["first", "first", ""]
    assert table["group_size"].tolist() == [20, 20, 20]
    assert "matched 19 of the 60" in table.attrs["summary"]
    assert "Nothing is significant for groups 1, 2." in table.attrs["summary"]


def test_p_values_too_small_for_a_float_are_still_ranked():
    labels = pd.Series(np.arange(20_000) // 10_000)
    table = enrich(labels, {"half": range(5000), "whole": range(10_000)})
    assert table["p_value"][:2].tolist() == [0, 0]
    assert table["annotation"][:2].tolist() == ["whole", "half"]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.csv", TABLE),
        ("a.csv", "\ufeff" + TABLE.replace(",", ";").replace("\n", "\r\n")),
        ("a.tsv", TABLE.replace(",", " \t")),
        ("a.csv", "Pupils of 2024,\n,\n" + TABLE + ",\n"),
        ("a.csv", "\n".join(ROWS)),
        ("a.txt", "\n".join(["class", *ROWS]).replace(",", " ").replace("class", '"" class')),
        ("a.csv", "\n".join(",".join(row.split(",")[::-1]) for row in ["pupil,class", *ROWS])),
        ("a.csv", TABLE + ROWS[0] + "\nstranger,red\n"),
        ("a.gmt", GMT),
        ("a.GMT", "\ufeff# sets\n\n" + GMT.replace("\n", "\t\t\r\n").replace("class", '"a, b')),
        ("a.gmt.gz", GMT + "red\tclass\td\tstranger\n"),
    ],
)
def test_files_as_people_save_them(tmp_path, name, text):
    data = text.encode()
    (tmp_path / name).write_bytes(gzip.compress(data) if name.endswith("gz") else data)
    assert found(tmp_path / name) == [["red", 4, 4], ["blue", 4, 4]]


def test_frames_workbooks_and_mappings(tmp_path):
    frame = pd.DataFrame([row.split(",") for row in ROWS], columns=["pupil", "class"])
    frame.to_parquet(tmp_path / "a.parquet")
    frame.to_excel(tmp_path / "a.xlsx", index=False)
    by_name = frame.set_index("pupil")
    for given in frame, by_name, by_name["class"], by_name["class"].to_dict(), *tmp_path.iterdir():
        assert found(given) == [["red", 4, 4], ["blue", 4, 4]]


def test_columns_are_tested_apart_and_missing_values_not_at_all():
    frame = pd.DataFrame({"node": list(LABELS), "a": [1] * 4 + [None] * 4, "b": [2] * 4 + [1] * 4})
    table = enrich(LABELS, frame, alpha=0.1)
    assert table[["group", "annotation", "description"]].to_numpy().tolist() == [
        [0, "1", "a"],
        [0, "2", "b"],
        [1, "1", "b"],
    ]
    assert set(enrich(LABELS, frame, columns=["B"])["description"]) == {"b"}


def test_two_columns_that_could_name_the_nodes_are_not_guessed_between():
    labels = dict(enumerate([0] * 4 + [1] * 4))
    frame = pd.DataFrame({"pupil": range(7, -1, -1), "class": ["blue"] * 4 + ["red"] * 4})
    with pytest.raises(InputError, match="'pupil' or 'index'"):
        enrich(labels, frame)
    assert found(frame, labels, node_column="pupil")[0][0] == "red"


def test_a_moving_node_counts_in_its_commonest_group():
    network, truth = dmlsbm.simulate(
        [60, 60], [0.02 + 0.4 * np.eye(2)] * 5, drift=[0, 0, 0, 0.5], random_state=0
    )
    model = dmlsbm.DynamicSBM(2, random_state=0).fit(network)
    for labels in (model, model.to_frame()):
        assert [row[1:] for row in found(dict(enumerate(truth[0])), labels)] == [[60, 60]] * 2


@pytest.mark.parametrize(
    ("labels", "annotations", "options", "message"),
    [
        (LABELS, {"set": ["D", "E"]}, {}, "match none of the 8 nodes. They name 'D', 'E'"),
        (LABELS, {}, {}, "empty"),
        (LABELS, {"set": ["d"]}, {}, "min_size"),
        (LABELS, {"set": ["d", "e"]}, {"alpha": 0}, "alpha"),
        (LABELS, pd.DataFrame({"node": ["d"]}), {"columns": "age"}, "no column 'age'"),
        (LABELS, "absent.gmt", {}, "Cannot find"),
        (LABELS, 5, {}, "got a int"),
        ([0, 1], {"set": [0, 1]}, {}, "Labels are"),
        ({"d": -1}, {"set": ["d"]}, {}, "No node has a group"),
        (pd.DataFrame({"node": ["d", "d"], "label": [0, 1]}), {}, {}, "two labels"),
    ],
)
def test_refusals(labels, annotations, options, message):
    with pytest.raises(InputError, match=message):
        enrich(labels, annotations, **options)


def test_a_gmt_file_without_tabs_is_refused(tmp_path):
    (tmp_path / "a.gmt").write_text(GMT.replace("\t", " "))
    with pytest.raises(InputError, match=r"Line 1 .* has no tab"):
        enrich(LABELS, tmp_path / "a.gmt")


def test_each_group_of_the_primary_school_is_a_class(real_data):
    folder = real_data / "primary-school"
    model = dmlsbm.MultilayerSBM(10, random_state=0).fit(folder / "edges.csv.gz")
    table = enrich(model, folder / "truth.csv")
    pupils = pd.read_csv(folder / "truth.csv", dtype=str).merge(model.to_frame(), on="node")
    classes = pupils.groupby("label_y")["label_x"].agg(lambda names: names.mode()[0])
    assert table.drop_duplicates("group")["annotation"].tolist() == classes.tolist()
    assert classes.nunique() == 10
    assert table["significant"].all()
    assert table.attrs["matched"] == 232


def test_a_gmt_set_may_be_long_and_hold_quotes(tmp_path):
    labels = {'Big "Al"': 0, "bo": 0, "cy": 1, "di": 1}
    others = [f"ENSG{at:011d}" for at in range(20_000)]
    (tmp_path / "sets.gmt").write_text("\t".join(["S", "d", *others, 'Big "Al"', '"bo"']))
    assert found(tmp_path / "sets.gmt", labels)[0] == ["S", 2, 2]
