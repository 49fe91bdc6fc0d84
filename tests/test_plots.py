import io

import matplotlib.pyplot as plt
import numpy as np
import pytest
from matplotlib.collections import LineCollection, PathCollection
from matplotlib.figure import Figure
from matplotlib.text import Text

import dmlsbm
from dmlsbm import InputError, plot
from dmlsbm.engine import pictures
from dmlsbm.engine.job import Job
from dmlsbm.memberships import transitions

BLOCKS = 0.03 + 0.4 * np.array([np.eye(3), np.eye(3)[::-1], np.eye(3)])


@pytest.fixture
def ax():
    return Figure().add_subplot()


@pytest.fixture(scope="module")
def fitted():
    network, _ = dmlsbm.simulate([40, 30, 20], BLOCKS, random_state=0)
    layers = [network.layer(layer) for layer in range(3)]
    network = dmlsbm.Network.from_layers(layers, names=[r"$\nonsense$", "$5 or $6", "_last"])
    return network, dmlsbm.MultilayerSBM(random_state=0).fit(network)


def weighted_layers(n, directed):
    rng = np.random.default_rng(0)
    layers = rng.integers(-3, 9, (3, n, n)) * (rng.random((3, n, n)) < 0.3) * (1 - np.eye(n))
    return layers if directed else layers + layers.mT


def check_passes(network, layers):
    n, chosen, rng = network.n_nodes, np.array([2, 0]), np.random.default_rng(0)
    labels = rng.integers(-1, 3, (2, n))
    with Job(network.contents.blocks) as job:
        images = pictures.binned_layers(job, chosen, labels, n // 4)
        sample = pictures.sampled_layers(job, chosen, 50, rng)
    for layer, own, image, ties in zip(layers[chosen], labels, images, sample.ties, strict=True):
        order = np.argsort(np.where(own < 0, 3, own), kind="stable")
        sums = layer[np.ix_(order, order)].reshape(n // 4, 4, n // 4, 4).sum(axis=(1, 3))
        np.testing.assert_allclose(image, sums / (16 - 4 * np.eye(n // 4)))
        among = layer[np.ix_(sample.nodes, sample.nodes)]
        assert ties.tolist() == np.argwhere(among if network.directed else np.triu(among)).tolist()


@pytest.mark.parametrize("directed", [False, True])
def test_bins_and_samples_match_numpy(directed):
    layers = weighted_layers(400, directed)
    network = dmlsbm.Network.from_layers(layers, directed=directed)
    assert len(network.contents.blocks.sources) > 1
    check_passes(network, layers)


def test_a_stored_network_is_binned_on_the_workers(client, tmp_path):
    from distributed import get_task_stream

    layers = weighted_layers(400, False)
    network = dmlsbm.Network.from_layers(layers).to_zarr(tmp_path / "net.zarr")
    with get_task_stream() as stream:
        check_passes(network, layers)
    assert any("bin-layers" in str(task["key"]) for task in stream.data)


def test_adjacency_is_the_layer_in_order_of_groups(fitted, ax):
    network, model = fitted
    assert plot.adjacency(network, model, ["_last", 1], ax=ax) is ax
    order = np.argsort(model.labels_, kind="stable")
    for image, layer in zip(ax.images, [2, 1], strict=True):
        expected = network.layer(layer).toarray()[np.ix_(order, order)]
        np.testing.assert_array_equal(image.get_array(), expected)


def test_layers_are_counted_among_those_fitted(fitted, ax):
    network, _ = fitted
    model = dmlsbm.MultilayerSBM(3, layers=[2, 1], random_state=0).fit(network)
    plot.adjacency(network, model, 0, ax=ax)
    assert ax.images[0].get_array().sum() == network.layer(2).sum()


def test_node_link_has_one_layout_and_every_tie(fitted, ax):
    network, model = fitted
    plot.node_link(network, model, n_nodes=90, ax=ax)
    places = [each.get_offsets() for each in ax.collections if isinstance(each, PathCollection)]
    ties = [each.get_segments() for each in ax.collections if isinstance(each, LineCollection)]
    assert list(map(len, ties)) == network.layer_edges.tolist()
    np.testing.assert_allclose(places[0] - places[0][0], places[2] - places[2][0], atol=1e-12)


def test_plots_of_the_model_show_its_numbers(fitted):
    _, model = fitted
    within = [line.get_ydata() for line in plot.within_groups(model).lines]
    np.testing.assert_array_equal(within, np.einsum("laa->al", model.connectivity_))
    shown = [image.get_array() for image in plot.connectivity(model).images]
    np.testing.assert_array_equal(shown, model.connectivity_)
    scree, scores = plot.scree(model, [5, 4, 3, 1]), plot.selection(model)
    assert scree.lines[0].get_ydata().tolist() == [5, 4, 3, 1]
    assert scree.texts[0].get_text() == "K = 3"
    assert dict(scores.lines[0].get_xydata().tolist()) == model.selection_.scores
    points = plot.embedding(model, (0, 2)).collections[0].get_offsets()
    np.testing.assert_allclose(np.sort(points, axis=0), np.sort(model.embedding_[:, ::2], axis=0))
    plt.close("all")


def test_many_groups_become_a_heat_map(ax):
    network, _ = dmlsbm.simulate([15] * 12, [0.01 + 0.8 * np.eye(12)] * 2, random_state=0)
    plot.within_groups(dmlsbm.MultilayerSBM(12, random_state=0).fit(network), ax=ax)
    assert ax.images[0].get_array().shape == (12, 2)


def test_ribbons_are_as_thick_as_the_moves(ax):
    network, _ = dmlsbm.simulate([50, 40, 30], BLOCKS, drift=0.3, random_state=0)
    model = dmlsbm.DynamicSBM(3, random_state=0).fit(network)
    plot.flows(model, [0, 2], ax=ax)
    moved = transitions(model.labels_[0], model.labels_[2], 3)
    ribbons = [path.vertices for path in ax.collections[0].get_paths()]
    thickness = [np.ptp(points[points[:, 0] == points[0, 0], 1]) for points in ribbons]
    assert moved.sum() == 120 > moved.trace()
    np.testing.assert_allclose(thickness, moved[moved > 0])


@pytest.mark.parametrize("draw", [plot.within_groups, plot.connectivity])
def test_dollars_in_names_are_not_formulas(fitted, ax, draw):
    draw(fitted[1], ax=ax)
    with plt.rc_context({"svg.fonttype": "none"}):
        ax.figure.savefig(svg := io.StringIO(), format="svg")
    assert ">$5 or $6<" in svg.getvalue()
    assert "_last" in [text.get_text() for text in ax.findobj(Text)]


def test_refusals(fitted, ax):
    network, model = fitted
    layers = [network.layer(layer) for layer in range(3)]
    renamed = dmlsbm.Network.from_layers(layers, range(89, -1, -1), network.layer_names)
    given = dmlsbm.MultilayerSBM(3, random_state=0).fit(network)
    for message, draw in {
        "other nodes": lambda: plot.adjacency(renamed, model, ax=ax),
        "no layer 3": lambda: plot.connectivity(model, 3, ax=ax),
        "no layer to draw": lambda: plot.connectivity(model, [], ax=ax),
        "pixels": lambda: plot.adjacency(network, model, pixels=10**6, ax=ax),
        "DynamicSBM": lambda: plot.flows(model, ax=ax),
        "n_clusters='auto'": lambda: plot.selection(given, ax=ax),
        "two columns": lambda: plot.embedding(model, (0, 3), ax=ax),
    }.items():
        with pytest.raises(InputError, match=message):
            draw()
