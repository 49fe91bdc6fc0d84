"""The default estimator's settings, each with its reason.

Those of the model change which labels are best. Those of the search change only how long it looks.
"""

import math

# Preprocessing

# In a weighted layer that joins more than this share of all pairs, the weak edges say only how
# strong a node is. Each node keeps its STRONGEST * √n, which leaves a connected, sparse layer.
DENSE, STRONGEST = 0.25, 2
# A weight counts w / (w + KNEE * the layer's geometric mean): in proportion while it is
# ordinary, and never more than KNEE + 1 ordinary edges, whatever the tail.
KNEE = 0.25
# Repeated pairs are discounted once they raise the variance of a pair's total by this factor.
# Below it, chance cuts of a random graph still lose to the prior.
DESIGN_EFFECT = 1.15
# Groups from Louvain's method are trusted to account for repeats if they leave less than this share
# of them. Those that it finds in a random graph leave most.
UNEXPLAINED = 0.25

# The model

# A log Bayes factor of 3 is odds of twenty to one.
DECISIVE = 3.0
# A rate of its own costs ½ log(1 + edges) and this: the Laplace approximation under a prior that
# is uniform on the log of the rate, over a factor of about a thousand.
RATE_PRICE = 1.0
# Two nodes share at most one edge a layer, so the Poisson model overstates a hub's edges to other
# hubs and to its own group, by an amount that grows with the hub's degree. Degree-corrected models
# pay this much an edge for each nat by which a group's mean degree differs from the network's.
HUB_PRICE = 0.1
# The Dirichlet concentration of a node's edges over the layers is at least that of the uniform
# prior. Nodes that keep to a few layers more strictly than that do so as a group.
LEAST_CONCENTRATION = 1.0

# The search

# Further starts are tried on a fit that could be improved until the passes have visited this many
# entries, about a second's work. A pass counts as PASS_OVERHEAD entries more than it has.
BUDGET = 2**25
PASS_OVERHEAD = 2**16
SPLIT_PASSES = 16  # what proposing splits costs, roughly
# The share of labels that a fit expects to be wrong: below the first, no other start is tried;
# above the second, all are, whatever the budget.
LOW_UNCERTAINTY, HIGH_UNCERTAINTY = 0.01, 0.15
# Sweeps have converged once they move less than this share of the nodes.
SETTLED = 2e-4
# Shares of the evidence. A start has missed groups if a round of splits adds more than the first;
# a climb ends once a round of moves adds less than the second.
SLIGHT, LEVEL = 0.01, 0.001
MOST_SWEEPS = 30  # before the other moves get a turn
# Annealing takes so many sweeps. The share of nodes that move in one, against what random labels
# would give, falls from the first figure to the second. Its temperature starts at the higher one.
ANNEALING_SWEEPS, MOVING, TEMPERATURES = 120, (0.75, 0.45), (0.3, 0.7)
ANNEALED_GROUPS = 8, 32  # when K is not given; merges and splits do the rest
# A partition that is worse than chance is given up unless so many sweeps like its last would do.
PATIENCE = 10
# The spectral start looks for this many groups when K is not given: one block of vectors.
SPECTRAL_GROUPS = 14
# With so many entries a node, a clear network shows its groups in the first few products.
PLENTY = 80
# A tile of the squares keeps at least so many two-step paths a node, and so many nodes.
TILE_PATHS, TILE_NODES = 300, 4096
# Samples of the edges keep this many entries a node, on average. One of the squares that shows
# nothing is drawn again, so many times as large.
SAMPLED_DEGREE, SECOND_SAMPLE = 40, 3
# The eigengap rule and cross-validation look among this many eigenvalues.
MOST_GAPS = 250

# Gibbs sweeps for the confidence of uncertain labels. The first half are left out.
DRAWS = 8

# Choosing a level. The model implies none of these thresholds: they were set by trial, on the
# labelled networks and on planted ones.

# The block model misfits if nodes' edges to the groups vary more than it allows, by so many
# standard errors. With a larger standard error than the second figure, the test could not tell.
MISFIT, POWERLESS = 3, 0.15
# It also misfits if a refit moves over this share of the nodes whose chance of error is below it.
SURE = 0.05
# The edges' evidence over the labels' cost. Below the first, groups are barely detectable; above
# the second, those whose nodes are sure need no refit.
SHARP_MARGIN, AMPLE_MARGIN = 2, 3
# The planted partition misfits if the edges between groups lie, in effect, on under half of the
# pairs of groups. Groups then have particular neighbours, as the cuts of a continuum do.
NEIGHBOURLY = math.log(2)
# Adjusted Rand indices with refits. A model that misfits still sets the level if it reaches the
# first, and the planted partition otherwise needs the second. Below the third, about one node in
# ten changes groups, and the verdict is "unstable".
REPRODUCED, STABLE, CLEAR = 0.98, 0.7, 0.85
# Cuts of a continuum keep to its sparse places in most refits, so groups with neighbours need more.
CLEAR_WITH_NEIGHBOURS = 0.95
REFITS = 3, 2  # of a small network, and of a large one
# Later rounds of a climb only add marginal groups, which no refit would reproduce.
REFIT_ROUNDS = 2, 1
REFIT_BUDGET = BUDGET // 4
# The planted partition counts this much of the prior on labels. With none, it cuts a large, sparse
# group in two by chance. With all, small groups lose to it, since repeated edges are discounted.
LABEL_WEIGHT = 1 / 3
# A network is assortative if the planted partition keeps this share of the likelihood.
ASSORTATIVE = 1 / 2


def sampled_entries(n_nodes: int, entries: int) -> int:
    return min(entries, max(SAMPLED_DEGREE * n_nodes, 2**21))
