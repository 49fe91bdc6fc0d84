"""`MultilayerSBM`: one grouping of the nodes, shared by all layers."""

from __future__ import annotations  # so that signatures can name modules that load lazily

from dataclasses import replace
from os import PathLike
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClusterMixin
from sklearn.utils.validation import check_is_fitted

from dmlsbm.blocks.contents import Blocks
from dmlsbm.blocks.names import as_numpy
from dmlsbm.display import ShownInNotebooks, notebook_progress
from dmlsbm.engine import progress
from dmlsbm.engine.checkpoint import Checkpoint
from dmlsbm.engine.executor import current_executor
from dmlsbm.engine.job import Job
from dmlsbm.engine.memory import Plan, plan_memory, planned_job
from dmlsbm.engine.roles import with_roles_apart
from dmlsbm.errors import InputError
from dmlsbm.estimators import inputs, outputs
from dmlsbm.estimators.newcomers import Fitted, with_newcomers
from dmlsbm.estimators.summary import describe_fit
from dmlsbm.labels import MAX_GROUPS
from dmlsbm.network import Network, as_network
from dmlsbm.sbm.assessment import Assessment, assess
from dmlsbm.sbm.fitting import METHODS, cluster
from dmlsbm.sbm.request import Clustering, Request
from dmlsbm.sbm.selection import RULES
from dmlsbm.spectral.eigensolver import MAX_ITER
from dmlsbm.spectral.embedding import SolverOptions
from dmlsbm.wording import counted

if TYPE_CHECKING:
    import pandas as pd


class MultilayerSBM(ShownInNotebooks, ClusterMixin, BaseEstimator):
    """Find the groups that the layers of a network share, even where the layers disagree.

    Runs on the active `distributed.Client` if there is one, else on this process's threads.

    Parameters
    ----------
    n_clusters : int or "auto"
        The number of groups, K.
    method : {"auto", "debiased", "sum", "squares", "least-squares", "weighted-sum"}
        "auto" fits a degree-corrected block model, starting from Lei and Lin's bias-adjusted
        squares. The others are as published.
    selection : {"split-merge", "eigengap", "cross-validation"}
        How K is chosen when `n_clusters` is "auto".
    max_clusters : int or None
        The largest K that may be chosen. By default only memory limits it.
    layers : list, slice or None
        The layers to use, by position or name; `slice(-7, None)` is the last seven.
    layer_weights : array, dict or None
        How many times each layer's edges count.
    threshold : float or None
        Make edges 0/1: 1 where the absolute weight is above this.
    directions : {"both", "separate"}
        For directed layers: one labelling from both directions, or one for each role. The
        second always chooses K by the eigenvalue gap.
    n_init : int
        Restarts of k-means, of "least-squares", and of a small network's search.
    tol : float or None
        The relative residual at which the published methods' eigensolver stops. By default
        1e-4, or 1e-2 from a million stored entries on.
    max_iter : int
        The most iterations of that solver, and the most rounds of the search of "auto".
    checkpoint : path, URL or None
        A folder from which an interrupted fit resumes. Needs an integer `random_state`.
    random_state : int, generator or None

    Attributes
    ----------
    labels_ : array of n
        In the order of `nodes_`. Group 0 is the largest; a node in no group gets -1.
    status_ : array of n
        "assigned", or why a node is in no group: "isolated", or under "auto" "small component"
        or, in a co-expression network, "background".
    levels_ : list of arrays of n
        Nested labellings from coarse to fine, of which `labels_` is one. `cut` gives any other.
    sender_labels_, receiver_labels_ : arrays of n
        With `directions="separate"`, where the other attributes describe the senders.
    n_clusters_ : int
    embedding_, eigenvalues_ : arrays of n x K and of K
        Under a published method, converged eigenpairs of its matrix (K - 1 for "weighted-sum").
        Under "auto", those of the normalised matrix, only as exact as the labels needed; at most
        16 of them if K was chosen or is above 126.
    connectivity_ : array of L x K x K
        The mean weight over node pairs of each two groups. It is made when read, as is
        `probabilities_`; `connectivity_table()` is the sparse form.
    probabilities_, confidence_ : arrays of n x K and of n
        Each node's probability of each group, and of its own. Where refits were made, a node is no
        surer than it was to keep its group in them.
    log_likelihood_ : float
        Of the edges, as Poisson counts with the means `connectivity_`, without Σ log(weight!).
    layer_importance_ : array of L
        Each layer's share in telling the groups apart.
    verdict_ : {"none", "unstable", "clear"}
        The groups are no better than chance; or better, but not reproducible; or both.
    stability_ : float or None
        The mean adjusted Rand index with refits from other seeds, each without a tenth of the
        edges. None where the block model fits, since none are then needed.
    has_structure_, evidence_ : bool, float
        Whether the verdict is not "none", and the objective of "auto": the log Bayes factor against
        one group of these groups or, if they are too many to beat chance, of their best unions.
    degree_correction_ : {"none", "node", "node-and-layer"}
    weights_ : array of L, or None
        The layers' weights in the leading sum of "weighted-sum".
    selection_ : Selection or None
        How K was chosen: `rule`, `scores` by K, `eigenvalues`, `clear` and `capped`.
    converged_, n_iter_, n_passes_, plan_
        Whether the search (or a published method's solver) ended before `max_iter`, the solver's
        iterations, the passes over the network, and the memory plan.

    Examples
    --------
    The two layers cancel when added, yet the groups are found:

    >>> import dmlsbm
    >>> connectivity = [[[0.3, 0.1], [0.1, 0.3]], [[0.1, 0.3], [0.3, 0.1]]]
    >>> network, truth = dmlsbm.simulate([100, 100], connectivity, random_state=0)
    >>> model = MultilayerSBM(random_state=0).fit(network)
    >>> model.n_clusters_, dmlsbm.misclustering(truth, model.labels_)
    (2, 0.0)
    """

    def __init__(
        self,
        n_clusters: int | str = "auto",
        *,
        method: str = "auto",
        selection: str = "split-merge",
        max_clusters: int | None = None,
        layers: Any = None,
        layer_weights: Any = None,
        threshold: float | None = None,
        directions: str = "both",
        n_init: int = 10,
        tol: float | None = None,
        max_iter: int = MAX_ITER,
        checkpoint: Any = None,
        random_state: Any = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.method = method
        self.selection = selection
        self.max_clusters = max_clusters
        self.layers = layers
        self.layer_weights = layer_weights
        self.threshold = threshold
        self.directions = directions
        self.n_init = n_init
        self.tol = tol
        self.max_iter = max_iter
        self.checkpoint = checkpoint
        self.random_state = random_state

    @notebook_progress()
    def fit(self, X: Any, y: None = None, *, init: Any = None) -> Self:
        """Fit a `Network`, a list of layers, or a path.

        `init` gives earlier labels to start from and keep the numbers of: a fitted model, a
        `node,label` table, a mapping from node name to label, or an array.
        """
        self._check_parameters()
        network = as_network(X)
        chosen, request = self._request(network, init)
        seed = inputs.seed_from(self.random_state)
        blocks = self._blocks(network)
        with planned_job(blocks, request.needs(blocks)) as (job, plan):
            settings = [vars(request), seed, self.n_init, self.tol, self.max_iter]
            checkpoint = Checkpoint.open(self.checkpoint, job, settings)
            options = SolverOptions(
                seed, self.n_init, self.tol, self.max_iter, plan.depth, checkpoint
            )
            clustering = cluster(job, request, options, plan)
            with progress.stage("assessment"):
                self._keep(network, chosen, clustering, assess(clustering, request, chosen))
            checkpoint.clear()
        self.n_passes_, self.plan_ = job.passes, plan
        return self

    def plan(self, X: Any) -> Plan:
        """How `fit` would use the workers' memory. Raises `ResourceError` if it cannot fit."""
        self._check_parameters()
        network = as_network(X)
        blocks, request = self._blocks(network), self._request(network, None)[1]
        return plan_memory(blocks, request.needs(blocks), current_executor())

    def predict(self, X: Any) -> np.ndarray:
        """Place new nodes from their edges to the fitted ones, without refitting.

        `X` is a network with the fitted layers and both old and new nodes, matched by name; the
        result has a label for each of its nodes. Or it is a list of m x n matrices, from m new
        nodes to the n fitted ones. A new node with no edge to a labelled one gets -1.
        """
        check_is_fitted(self)
        if self.directions == "separate":
            raise InputError("predict needs one labelling. Fit with directions='both'.")
        network, labels, wanted = with_newcomers(X, self._fitted, self.nodes_, self.labels_)
        with Job.light(network.contents.blocks) as job:
            return self._assessment.placer.place(job, labels)[wanted]

    @property
    def nodes_(self) -> np.ndarray:
        return as_numpy(self._nodes)

    @property
    def probabilities_(self) -> np.ndarray:
        shape = self.labels_.size, self._assessment.posterior.shape[1]
        outputs.check_fits("probabilities_", shape, 4, "Use confidence_.")
        return self._assessment.probabilities(self._own_rows)

    @property
    def status_(self) -> np.ndarray:
        return outputs.status_names(self._status)

    @property
    def levels_(self) -> list[np.ndarray]:
        if self.directions == "separate":
            return [self.labels_]
        return [self.cut(k) for k in self._assessment.tree.levels]

    def cut(self, k: int) -> np.ndarray:
        """The labels with `k` groups, from the fit's tree: those for any two k are nested."""
        check_is_fitted(self)
        inputs.check_count("k", k)
        if self.directions == "separate":
            raise InputError("A tree of groups needs one labelling. Fit with directions='both'.")
        tree = self._assessment.tree
        if k == tree.answer.counts.k:
            return self.labels_.copy()
        if k > tree.merges.finest:
            raise InputError(
                f"The finest level of this fit has {counted(tree.merges.finest, 'group{}')}. For "
                f"more, fit again with n_clusters={k}."
            )
        return tree.cut(k)

    @property
    def connectivity_(self) -> np.ndarray:
        return outputs.dense_connectivity(self._assessment.connectivity)

    def connectivity_table(self) -> pd.DataFrame:
        """`connectivity_` where it is not 0, as columns: layer, from, to and connectivity."""
        check_is_fitted(self)
        return outputs.connectivity_table(self._assessment.connectivity, self.layer_names_)

    @property
    def confidence_(self) -> np.ndarray:
        return self._assessment.confidence()[self._own_rows]

    def to_frame(self) -> pd.DataFrame:
        """The columns `node`, `label` and `confidence`, and `receiver_label` if there is one."""
        import pandas as pd

        check_is_fitted(self)
        table = pd.DataFrame({"node": self.nodes_, "label": self.labels_})
        if self.directions == "separate":
            table["receiver_label"] = self.receiver_labels_
        return table.assign(confidence=self.confidence_)

    def summary(self) -> str:
        """What was found, in a few plain lines."""
        check_is_fitted(self)
        return describe_fit(self)

    def _check_parameters(self) -> None:
        inputs.count_or_auto("n_clusters", self.n_clusters, MAX_GROUPS)
        inputs.check_choice("method", self.method, METHODS)
        inputs.check_choice("selection", self.selection, RULES)
        inputs.check_choice("directions", self.directions, ("both", "separate"))
        if self.max_clusters is not None:
            inputs.check_count("max_clusters", self.max_clusters, MAX_GROUPS)
        inputs.check_count("n_init", self.n_init)
        inputs.check_count("max_iter", self.max_iter)
        inputs.check_amount("threshold", self.threshold)
        inputs.check_amount("tol", self.tol)
        if not isinstance(self.checkpoint, str | PathLike | None):
            raise InputError(f"checkpoint must be a folder or URL; got {self.checkpoint!r}.")
        if self.checkpoint is not None and not isinstance(self.random_state, int | np.integer):
            raise InputError(
                "A fit can resume only with the same seed. Give an integer random_state."
            )
        if self.directions == "separate" and self.method not in ("auto", "debiased", "squares"):
            raise InputError(
                f"Method {self.method!r} cannot keep directions apart. Use 'auto' or 'debiased'."
            )

    def _request(self, network: Network, init: Any) -> tuple[np.ndarray, Request]:
        apart = self.directions == "separate"
        if apart and (not network.directed or init is not None):
            raise InputError("Separate directions need a directed network, and no earlier labels.")
        chosen, weights = inputs.choose_layers(network, self.layers, self.layer_weights)
        k = None if isinstance(self.n_clusters, str) else int(self.n_clusters)
        settings = k, self.method, self.selection, self.max_clusters, weights, self.threshold
        request = Request(
            *settings,
            roles_apart=apart,
            two_mode=bool(network.notes.get("bipartite")),
            chance_rates=inputs.chance_rates(network, chosen),
        )
        if init is not None:
            request = replace(request, earlier=inputs.earlier_labels(network, init, MAX_GROUPS))
        return chosen, request

    def _blocks(self, network: Network) -> Blocks:
        blocks = network.contents.blocks
        return with_roles_apart(blocks) if self.directions == "separate" else blocks

    def _keep(
        self, network: Network, chosen: np.ndarray, clustering: Clustering, assessment: Assessment
    ) -> None:
        self._assessment, self._nodes = assessment, network.contents.compact_names()
        self._fitted = Fitted(network.layer_names, network.directed)
        self._own_rows = slice(None, None, assessment.labels.size // network.n_nodes)
        self.labels_ = assessment.labels[self._own_rows]
        self._status = assessment.status[self._own_rows]
        if self.directions == "separate":
            self.sender_labels_, self.receiver_labels_ = self.labels_, assessment.labels[1::2]
        self.layer_names_ = [self._fitted.layer_names[layer] for layer in chosen]
        self.n_clusters_, self.selection_ = clustering.k, clustering.selection

        spectral = clustering.spectral
        self.embedding_ = clustering.embedded.of_all_nodes(spectral.embedding.to_numpy())[
            self._own_rows
        ]
        self.eigenvalues_ = spectral.eigenvalues
        self.n_iter_, self.converged_ = spectral.iterations, spectral.converged
        self.weights_ = None if spectral.weights is None else spectral.weights[chosen, 0]

        self.layer_importance_ = assessment.layer_importance
        self.log_likelihood_ = assessment.log_likelihood
        self._verdict = verdict = clustering.verdict
        self.verdict_, self.has_structure_ = verdict.name, verdict.has_structure
        self.evidence_ = verdict.evidence
        self.stability_ = verdict.stability and verdict.stability.agreement
        self.degree_correction_ = assessment.correction.name.lower().replace("_", "-")
