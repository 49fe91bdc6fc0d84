"""Who is in which group, summed up. Labels may change from layer to layer, and -1 is none."""

import numpy as np


def layers_spent(labels: np.ndarray, group: int) -> np.ndarray:
    """For each node, the rows of the L x n `labels` in which it is in `group`."""
    return sum((row == group for row in labels), np.zeros(labels.shape[1], np.int32))


def usual_labels(labels: np.ndarray) -> np.ndarray:
    """Each node's commonest group over the layers, or -1 if it never has one.

    >>> usual_labels(np.array([[0, 1, -1], [1, -1, -1], [1, -1, -1]]))
    array([ 1,  1, -1])
    """
    if labels.ndim == 1:
        return labels
    usual, most = np.full(labels.shape[1], -1), np.zeros(labels.shape[1], np.int32)
    for group in range(int(labels.max()) + 1):
        spent = layers_spent(labels, group)
        usual[spent > most] = group
        np.maximum(most, spent, out=most)
    return usual


def group_sizes(labels: np.ndarray, k: int) -> np.ndarray:
    return np.bincount(labels[labels >= 0], minlength=k)


def transitions(before: np.ndarray, after: np.ndarray, k: int) -> np.ndarray:
    """[a, b]: the nodes that went from group a to group b."""
    known = (before >= 0) & (after >= 0)
    pairs = before[known].astype(np.int64) * k + after[known]
    return np.bincount(pairs, minlength=k * k).reshape(k, k)


def pair_counts(sizes: np.ndarray) -> np.ndarray:
    """[..., a, b]: the ordered pairs of distinct nodes, one from group a and one from b."""
    return sizes[..., :, None] * (sizes[..., None, :] - np.eye(sizes.shape[-1]))
