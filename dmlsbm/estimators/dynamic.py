"""`DynamicSBM`: groups whose members change from layer to layer."""

from __future__ import annotations  # so that signatures can name modules that load lazily

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClusterMixin
from sklearn.utils.validation import check_is_fitted

from dmlsbm.display import ShownInNotebooks, notebook_progress
from dmlsbm.engine import progress
from dmlsbm.engine.checkpoint import Checkpoint
from dmlsbm.engine.executor import current_executor
from dmlsbm.engine.memory import Needs, Plan, plan_memory, planned_job
from dmlsbm.engine.paths import path_bytes
from dmlsbm.errors import InputError
from dmlsbm.estimators import inputs, outputs
from dmlsbm.estimators.summary import describe_paths
from dmlsbm.labels import MAX_GROUPS
from dmlsbm.network import Network, as_network
from dmlsbm.sbm.assessment import status_of
from dmlsbm.sbm.dynamic.fitting import Tracking, track
from dmlsbm.sbm.dynamic.paths import Timeline
from dmlsbm.sbm.fitting import check_enough_nodes, pose, search_without_repeats
from dmlsbm.sbm.preprocess import as_counts, without_small_components
from dmlsbm.sbm.request import Request, Status
from dmlsbm.spectral.eigensolver import MAX_ITER
from dmlsbm.spectral.embedding import SolverOptions

if TYPE_CHECKING:
    import pandas as pd


class DynamicSBM(ShownInNotebooks, ClusterMixin, BaseEstimator):
    """Follow groups through layers that are ordered in time, as nodes move between them.

    Runs on the active `distributed.Client` if there is one, else on this process's threads.

    Parameters
    ----------
    n_clusters : int or "auto"
        The number of groups, K.
    window : int or "auto"
        How many neighbouring layers are clustered together to start the paths.
    times : numbers, dates or None
        When each layer in use was seen. By default the layers' names, if they are rising
        numbers or dates, and otherwise even steps.
    layers : list, slice or None
        The layers to use, by position or name, in the order of time.
    threshold : float or None
        Make edges 0/1: 1 where the absolute weight is above this.
    max_clusters : int or None
        The largest K that may be chosen. By default only memory limits it.
    n_init : int
        Restarts of k-means.
    random_state : int, generator or None

    Attributes
    ----------
    labels_ : array of L x n
        By `layer_names_` and `nodes_`. A group keeps its number through time, and group 0 is the
        largest overall. An absent node stays in its last group; one with no edge at all gets -1.
    n_clusters_, window_ : int
    connectivity_ : array of L x K x K
        The mean weight over node pairs of each two groups, made when read.
    changes_, switch_rates_ : arrays of L - 1
        From each layer to the next: the share of nodes whose label changed, and the learnt
        chance that a node moved.
    moves_ : table
        The columns `layer`, `from`, `to` and `nodes`: how many had moved by that layer.
    change_layers_ : list
        The layers by which far more nodes moved than is usual, most first.
    has_structure_ : bool
        Whether the groups fit better than chance.
    n_passes_, plan_
        The passes over the network, and the memory plan.

    Examples
    --------
    >>> import dmlsbm
    >>> connectivity = [[[0.2, 0.02], [0.02, 0.2]]] * 6
    >>> drift = [0, 0, 0.5, 0, 0]
    >>> network, truth = dmlsbm.simulate([100, 100], connectivity, drift=drift, random_state=0)
    >>> model = DynamicSBM(2, random_state=0).fit(network)
    >>> model.change_layers_, dmlsbm.misclustering(truth, model.labels_) < 0.01
    ([3], True)
    """

    def __init__(
        self,
        n_clusters: int | str = "auto",
        *,
        window: int | str = "auto",
        times: Any = None,
        layers: Any = None,
        threshold: float | None = None,
        max_clusters: int | None = None,
        n_init: int = 10,
        random_state: Any = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.window = window
        self.times = times
        self.layers = layers
        self.threshold = threshold
        self.max_clusters = max_clusters
        self.n_init = n_init
        self.random_state = random_state

    @notebook_progress()
    def fit(self, X: Any, y: None = None) -> Self:
        """Fit a `Network`, a list of layers, or a path."""
        network = as_network(X)
        chosen, request, needs = self._request(network)
        all_names, window = network.layer_names, inputs.count_or_auto("window", self.window)
        names = [all_names[layer] for layer in chosen]
        steps, seed = _steps(self.times, names), inputs.seed_from(self.random_state)
        with planned_job(network.contents.blocks, needs) as (job, plan):
            view = as_counts(job, request.layer_weights > 0, self.threshold)
            check_enough_nodes(request, [view])
            options = SolverOptions(seed, self.n_init, None, MAX_ITER, plan.depth, Checkpoint())
            problem = pose(without_small_components(view, request.k), request, options, plan)
            static = search_without_repeats(problem, request)[0]
            line = Timeline(static.problem, chosen, steps)
            tracking = track(line, static, window and min(window, chosen.size))
            with progress.stage("assessment"):
                self._keep(line, tracking)
        self._status = status_of(self.labels_[0], {Status.SMALL_COMPONENT: view.active})
        self.nodes_, self.layer_names_ = network.nodes, names
        self.change_layers_ = [names[step + 1] for step in self._moves.upheavals()]
        self.n_passes_, self.plan_ = job.passes, plan
        return self

    def plan(self, X: Any) -> Plan:
        """How `fit` would use the workers' memory. Raises `ResourceError` if it cannot fit."""
        network = as_network(X)
        return plan_memory(network.contents.blocks, self._request(network)[2], current_executor())

    @property
    def status_(self) -> np.ndarray:
        return outputs.status_names(self._status)

    @property
    def connectivity_(self) -> np.ndarray:
        return outputs.dense_connectivity(self._connectivity)

    def connectivity_table(self) -> pd.DataFrame:
        """`connectivity_` where it is not 0, as columns: layer, from, to and connectivity."""
        check_is_fitted(self)
        return outputs.connectivity_table(self._connectivity, self.layer_names_)

    @property
    def moves_(self) -> pd.DataFrame:
        import pandas as pd

        moves = self._moves
        layers = pd.Index(self.layer_names_)[moves.steps + 1]
        return pd.DataFrame(
            {"layer": layers, "from": moves.origins, "to": moves.targets, "nodes": moves.counts}
        )

    def to_frame(self) -> pd.DataFrame:
        """The columns `node`, `layer` and `label`, with a row for each node in each layer."""
        import pandas as pd

        check_is_fitted(self)
        cells = pd.MultiIndex.from_product(
            [self.nodes_, self.layer_names_], names=["node", "layer"]
        )
        return cells.to_frame(index=False).assign(label=self.labels_.T.ravel())

    def summary(self) -> str:
        """What was found, in a few plain lines."""
        check_is_fitted(self)
        return describe_paths(self)

    def _request(self, network: Network) -> tuple[np.ndarray, Request, Needs]:
        if self.max_clusters is not None:
            inputs.check_count("max_clusters", self.max_clusters, MAX_GROUPS)
        inputs.check_count("n_init", self.n_init)
        inputs.check_amount("threshold", self.threshold)
        k = inputs.count_or_auto("n_clusters", self.n_clusters, MAX_GROUPS)
        chosen, weights = inputs.choose_layers(network, self.layers, None)
        request = Request(k, "auto", "split-merge", self.max_clusters, weights, self.threshold)
        threads = max(worker.threads for worker in current_executor().workers())
        extra = path_bytes(network.n_nodes, chosen.size, threads)
        return chosen, request, replace(request.needs(network.contents.blocks), path_bytes=extra)

    def _keep(self, line: Timeline, tracking: Tracking) -> None:
        paths, k = tracking.paths, tracking.paths.k
        numbers = np.argsort(np.argsort(-paths.model.counts.sizes, kind="stable"))
        names = np.append(numbers, -1).astype(np.min_scalar_type(-k))
        self.labels_ = np.array([names[groups] for groups in paths.labels])
        self._connectivity = line.connectivity(paths, numbers, self.threshold)
        self._moves = paths.moves.renumbered(numbers, k)
        self.changes_, self.switch_rates_ = self._moves.moved / self._moves.n, paths.switch_rates
        self.n_clusters_, self.window_ = k, tracking.window
        self.has_structure_ = tracking.has_structure


def _steps(times: Any, names: Sequence[Any]) -> np.ndarray:
    """The time from each layer to the next, in units of the median."""
    from dmlsbm.sources.names import name_values

    if times is not None and np.shape(times) != (len(names),):
        raise InputError(f"Got {np.size(times)} times; give {len(names)}, one a layer in use.")
    values = name_values(map(str, names if times is None else times))
    if values is None or (np.diff(values) <= 0).any():
        if times is not None:
            raise InputError("times must be numbers or dates, each later than the one before.")
        values = np.arange(len(names))
    steps = np.diff(values).astype(float)
    return steps / np.median(steps) if steps.size else steps
