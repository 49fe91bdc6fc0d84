"""Networks with many groups of unequal size. Each function returns SciPy layers and the groups."""

import numpy as np
import scipy.sparse as sp
from scipy.spatial import KDTree


def symmetric(first, second, n, counted=False):
    """An undirected layer without loops; with `counted`, repeated pairs add up."""
    apart = first != second
    ends = first[apart].astype(np.int32), second[apart].astype(np.int32)
    half = sp.csr_array((np.ones(apart.sum(), np.float32), ends), (n, n))
    return half + half.T if counted else (half + half.T).sign()


def pairs_by_weight(rng, truth, weights, count, mixing, targets):
    """Both ends are drawn by weight. But for a share `mixing`, the second is in the first's target
    group."""
    order = np.argsort(truth, kind="stable")
    cumulative = np.cumsum(weights[order])
    volumes = np.bincount(truth, weights)
    first = rng.choice(truth.size, count, p=weights / weights.sum())
    group, luck = targets[truth[first]], rng.random(count)
    inside = (np.cumsum(volumes) - volumes)[group] + luck * volumes[group]
    places = np.where(rng.random(count) < mixing, luck * cumulative[-1], inside)
    return first, order[cumulative[:-1].searchsorted(places)]


def power_law(n, smallest=50, largest=5000, crossed=0, layers=6, degree=6, mixing=0.4, seed=0):
    """Group sizes with density s^-1.5, and degrees with a Pareto(1.5) tail.

    In the first `crossed` layers, groups of like size pair off, anew in each layer, and connect to
    each other in place of themselves. Adding such layers up leaves little to find.
    """
    rng = np.random.default_rng(seed)
    sizes = rng.uniform(largest**-0.5, smallest**-0.5, n // smallest + 1) ** -2
    ends = np.cumsum(sizes.astype(int))
    sizes = np.sort(np.diff([0, *ends[ends <= n - smallest], n]))
    truth = rng.permutation(np.repeat(np.arange(sizes.size), sizes))
    weights, drawn = np.minimum(1 + rng.pareto(1.5, n), 100), []
    for layer in range(layers):
        targets = np.arange(sizes.size)
        if layer < crossed:
            order = np.argsort(targets + rng.uniform(0, 8, sizes.size))
            left, right = order[:-1:2], order[1::2]
            targets[left], targets[right] = right, left
        pairs = pairs_by_weight(rng, truth, weights, n * degree // 2, mixing, targets)
        drawn.append(symmetric(*pairs, n))
    return drawn, truth


def equal_groups(n, k, layers, degree, mixing, spread=0.0, seed=0):
    """Assortative groups. With `spread`, a node has a new lognormal weight in each layer."""
    rng = np.random.default_rng(seed)
    truth, drawn = rng.permutation(n) % k, []
    for _ in range(layers):
        weights, count = rng.lognormal(0, spread, n), int(n * degree / 2)
        drawn.append(
            symmetric(*pairs_by_weight(rng, truth, weights, count, mixing, np.arange(k)), n)
        )
    return drawn, truth


def one_layer_each(size, k, layers, seed=0):
    """Every layer has `size` nodes of its own, in `k` groups."""
    parts = [equal_groups(size, k, 1, 14, 0.15, seed=seed + layer) for layer in range(layers)]
    drawn = [
        sp.block_diag([part[0][0] * (at == layer) for at, part in enumerate(parts)], "csr")
        for layer in range(layers)
    ]
    return drawn, np.concatenate([part[1] + k * at for at, part in enumerate(parts)])


def contacts(n, k, pairs, days=6, seed=0):
    """Counts of meetings a day. Most people are seldom seen, and busy pairs meet repeatedly."""
    rng = np.random.default_rng(seed)
    shares = np.minimum(1 + rng.pareto(1, k), 150)
    truth = np.append(np.arange(k), rng.choice(k, n - k, p=shares / shares.sum()))
    weights = np.minimum(1 + rng.pareto(0.75, n), 4000)
    ends = np.array(pairs_by_weight(rng, truth, weights, pairs, 0.1, np.arange(k)))
    meetings = np.where(weights[ends].min(axis=0) > 5, rng.zipf(1.9, pairs).clip(max=300), 1)
    ends = ends.repeat(meetings, axis=1)
    day = rng.integers(days, size=ends.shape[1])
    return [symmetric(*ends[:, day == each], n, counted=True) for each in range(days)], truth


def geometric(n, degree, seed=0):
    """Near points of a torus are joined. There are no groups, though any cut beats chance."""
    tree = KDTree(np.random.default_rng(seed).random((n, 2)), boxsize=1)
    pairs = tree.query_pairs(np.sqrt(degree / (np.pi * n)), output_type="ndarray")
    return [symmetric(*pairs.T, n)]


def modules(n, sizes, layers, samples, seed=0):
    """Expression tables, genes by samples, and each gene's module: -1 if it is independent."""
    rng = np.random.default_rng(seed)
    truth = np.repeat([*range(len(sizes)), -1], [*sizes, n - sum(sizes)])
    strengths = (truth >= 0) * rng.uniform(0.7, 2.5, n) * np.where(rng.random(n) < 0.3, -1, 1)
    factors = rng.normal(size=(layers, len(sizes) + 1, samples))
    tables = strengths[:, None] * factors[:, truth] + rng.normal(size=(layers, n, samples))
    return list(tables), truth


def lfr(mixing, n=50_000, seed=1):
    """Lancichinetti, Fortunato and Radicchi's benchmark, from NetworKit's generator."""
    import networkit

    networkit.setSeed(seed, False)
    generator = networkit.generators.LFRGenerator(n)
    generator.generatePowerlawDegreeSequence(20, 200, -2)
    generator.generatePowerlawCommunitySizeSequence(20, 500, -1)
    generator.setMu(mixing)
    generator.run()
    ends = np.array(list(generator.getGraph().iterEdges())).T
    return [symmetric(*ends, n)], np.array(generator.getPartition().getVector())


MANY_GROUPS = {
    "town": lambda: power_law(20_000, largest=1000),
    "city": lambda: power_law(200_000),
    "half-crossed city": lambda: power_law(200_000, crossed=3),
    "crossed city": lambda: power_law(200_000, crossed=6),
    "nation": lambda: power_law(1_000_000, largest=20_000),
    "villages": lambda: power_law(1_000_000, 20, 200),
    "contacts": lambda: contacts(425_000, 400, 1_700_000),
    "LFR 0.3": lambda: lfr(0.3),
    "LFR 0.6": lambda: lfr(0.6),
}
