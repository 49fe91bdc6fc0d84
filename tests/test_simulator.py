import dask
import numpy as np
import pytest
from drawn import layers_of

from dmlsbm import InputError, simulate


@pytest.mark.parametrize("directed", [False, True])
def test_ties_have_their_probabilities(directed):
    blocks = np.array([[[0.9, 0.1], [0.1, 0.3]], [[0, 1], [1, 0.02]]])
    blocks[0, 0, 1] += 0.4 * directed
    network, truth = simulate([900, 600], blocks, directed=directed, random_state=0)
    assert len(network.contents.blocks.sources) > 1
    members, pairs = np.eye(2)[truth], np.outer([900, 600], [900, 600]) - np.diag([900, 600])
    for layer, expected in zip(layers_of(network), blocks, strict=True):
        assert set(layer.data) == {1} and not layer.diagonal().any()
        assert directed or (layer != layer.T).nnz == 0
        spread = np.sqrt(2 * expected * (1 - expected) / pairs)
        assert (abs(members.T @ layer @ members / pairs - expected) <= 4 * spread).all()


def test_degrees_follow_activity():
    activity = np.repeat([1.0, 4.0], 5000)
    network, _ = simulate([10_000], [[[0.002]]], activity=activity, random_state=0)
    degrees = network.layer(0).sum(axis=1).reshape(2, -1)
    np.testing.assert_allclose(degrees.mean(axis=1), [8, 32], rtol=0.02)
    np.testing.assert_allclose(degrees.var(axis=1), [8, 32], rtol=0.1)


def test_one_seed_gives_one_network_whatever_the_workers(two_workers):
    from distributed import Client

    def draw(seed=3, **options):
        return simulate([9000, 6000], np.full((3, 2, 2), 0.003), random_state=seed, **options)[
            0
        ].layer(2)

    with dask.config.set(num_workers=1):
        alone = draw()
    with Client(two_workers):
        assert (draw() != alone).nnz == 0
    assert (draw(lazy=True) != alone).nnz == 0
    assert (draw(seed=4) != alone).nnz > 0


@pytest.mark.parametrize(
    ("sizes", "connectivity", "message"),
    [
        ([5, 0], np.zeros((1, 2, 2)), "1 or more"),
        ([5, 5], np.zeros((1, 3, 3)), "L x 2 x 2"),
        ([5], [[[1.5]]], "between 0 and 1"),
        ([5, 5], [[[0, 1], [0, 0]]], "not symmetric"),
    ],
)
def test_a_bad_model_is_refused(sizes, connectivity, message):
    with pytest.raises(InputError, match=message):
        simulate(sizes, connectivity)
