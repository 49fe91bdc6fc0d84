"""Ready-made block models for `simulate`: equal groups, random connectivity, hubs."""

import numpy as np

_HUB_TAIL = 1.5  # a Pareto law with a mean but no variance


def equal_sizes(n_nodes: int, k: int) -> np.ndarray:
    """
    >>> equal_sizes(8, 3).tolist()
    [3, 3, 2]
    """
    return n_nodes // k + (np.arange(k) < n_nodes % k)


def uniform_blocks(
    n_layers: int, k: int, rng: np.random.Generator, power: float = 2, directed: bool = False
) -> np.ndarray:
    """Independent entries U(0,1)^power."""
    blocks = rng.random((n_layers, k, k)) ** power
    return blocks if directed else np.triu(blocks) + np.triu(blocks, 1).mT


def level_blocks(n_layers: int, k: int, rng: np.random.Generator) -> np.ndarray:
    """In each layer a group favours random partners, yet all groups have the same degree."""
    partners = np.array([rng.permutation(np.eye(k)) for _ in range(n_layers)])
    return 0.5 + 0.5 * k * (partners + partners.mT) / 2


def with_degree(blocks: np.ndarray, degree: float, n_nodes: int) -> np.ndarray:
    """`blocks` as probabilities that give equal groups this mean degree in each layer."""
    return np.minimum(blocks / blocks.mean(axis=(1, 2), keepdims=True) * degree / n_nodes, 1)


def hub_activity(n_nodes: int, rng: np.random.Generator) -> np.ndarray:
    return 1 + rng.pareto(_HUB_TAIL, n_nodes)
