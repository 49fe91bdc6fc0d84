"""Modules of a co-expression network, and the genes that are in none."""

import numpy as np
import pytest
from sklearn.metrics import adjusted_rand_score

from benchmarks.networks import modules
from dmlsbm import InputError, MultilayerSBM, Network

INTERFERON = [
    "IFIT1",
    "IFIT3",
    "MX1",
    "OAS1",
    "OAS2",
    "OAS3",
    "ISG15",
    "RSAD2",
    "IFI44",
    "IFI44L",
    "IFI6",
    "HERC5",
]


def network_of(tables, density=0.01, **options):
    return Network.from_correlations(tables, genes="rows", density=density, **options)


def fit(network, k="auto"):
    return MultilayerSBM(k, random_state=0).fit(network)


@pytest.mark.parametrize(("layers", "samples"), [(1, 6), (1, 15), (3, 10)])
def test_noise_from_few_samples_has_no_modules(layers, samples):
    network = network_of(modules(600, [], layers, samples)[0], 0.02)
    model = fit(network)
    assert (model.n_clusters_, model.verdict_, fit(network, 5).verdict_) == (1, "none", "none")


@pytest.mark.parametrize(("layers", "samples", "k"), [(4, 20, "auto"), (4, 20, 4), (1, 60, "auto")])
def test_background_genes_stay_out_of_modules(layers, samples, k, tmp_path):
    tables, truth = modules(1200, [150, 100, 60, 30], layers, samples)
    model = fit(network_of(tables, 0.015).to_zarr(tmp_path / "genes.zarr"), k)
    assert model.n_clusters_ == 4 and adjusted_rand_score(truth, model.labels_) > 0.85
    assert np.mean(model.labels_[truth < 0] < 0) > 0.97
    assert set(model.status_[model.labels_ < 0]) <= {"background", "isolated"}


def test_appended_layers_keep_their_chance_shares(tmp_path):
    tables, store = modules(500, [80], 3, 12)[0], tmp_path / "genes.zarr"
    network_of(tables[::2], names=["day 1", "day 3"]).to_zarr(store)
    grown = network_of(tables[1:2], names=["day 2"]).to_zarr(store, append=True)
    whole = network_of(tables)
    assert grown.notes["chance_shares"] == whole.notes["chance_shares"]
    assert np.array_equal(fit(store).labels_, fit(whole).labels_)


def test_a_lone_module_is_structure():
    tables, truth = modules(800, [100], 3, 20)
    model = fit(network_of(tables))
    assert model.n_clusters_ == 1 and model.has_structure_ and model.evidence_ > 0
    assert adjusted_rand_score(truth, model.labels_) > 0.85
    assert "background nodes have the label -1" in model.summary()


def test_signed_edges_have_the_sign_of_the_correlation():
    tables, _ = modules(200, [60], 1, 20)
    plain, signed = (network_of(tables, 0.05, signed=each).layer(0) for each in (False, True))
    assert np.array_equal(signed.toarray(), plain.toarray() * np.sign(np.corrcoef(tables[0])))
    assert signed.min() == -1
    with pytest.raises(InputError, match="one of the two"):
        network_of(tables, signed=True, absolute=False)


def test_the_interferon_genes_share_a_small_module(real_data):
    folder = real_data / "yellow-fever-vaccine"
    sheet = {"samples": folder / "samples.csv", "layer": "condition"}
    model = fit(network_of(folder / "expression.csv.gz", **sheet))
    labels = model.labels_[np.isin(model.nodes_, INTERFERON)]
    module = np.bincount(labels[labels >= 0]).argmax()
    assert np.mean(labels == module) > 0.7 and np.sum(model.labels_ == module) < 200
