"""The planted networks that the benchmarks run on."""

from dataclasses import dataclass

import numpy as np

import dmlsbm
from dmlsbm.sources import patterns


@dataclass(frozen=True)
class Workload:
    """Equal groups in shuffled order; `degree` is the mean in each layer.

    Uniform blocks have entries U(0,1)^power. Level blocks (`power=None`) give every group the
    same degree in every layer, so degrees give nothing away. Hubs have activity 1 + Pareto(1.5).
    Assortative groups keep about half of their edges inside, alike in all layers.
    """

    n: int
    layers: int
    k: int
    degree: float
    power: float | None = 2
    hubs: bool = False
    directed: bool = False
    assortative: bool = False

    def connectivity(self, rng):
        if self.assortative:
            blocks = np.tile(1 + self.k * np.eye(self.k), (self.layers, 1, 1))
        elif self.power is None:
            blocks = patterns.level_blocks(self.layers, self.k, rng)
        else:
            blocks = patterns.uniform_blocks(self.layers, self.k, rng, self.power, self.directed)
        return patterns.with_degree(blocks, self.degree, self.n)

    def draw(self, seed=0, lazy=None):
        """The network and the planted labels."""
        rng = np.random.default_rng(seed)
        return dmlsbm.simulate(
            patterns.equal_sizes(self.n, self.k),
            self.connectivity(rng),
            activity=patterns.hub_activity(self.n, rng) if self.hubs else None,
            directed=self.directed,
            lazy=lazy,
            random_state=rng,
        )

    def draw_layers(self, seed=0):
        """The same as a list of float32 SciPy matrices."""
        network, truth = self.draw(seed, lazy=False)
        return [network.layer(layer) for layer in range(self.layers)], truth


WORKLOADS = {
    "brain": Workload(7_836, 10, 8, 300, power=1),
    "many": Workload(100_000, 100, 4, 3),
    "mid": Workload(200_000, 16, 8, 12),
    "level": Workload(200_000, 16, 8, 12, power=None),
    "faint": Workload(200_000, 64, 6, 2, power=1),
    "hubs": Workload(200_000, 16, 8, 12, hubs=True),
    "million": Workload(1_000_000, 16, 8, 12),
}
ASSORTATIVE = {
    "ten alike": Workload(200_000, 10, 4, 10, assortative=True),
    "five alike": Workload(100_000, 5, 10, 8, assortative=True),
    "one layer": Workload(200_000, 1, 5, 14, assortative=True),
}
