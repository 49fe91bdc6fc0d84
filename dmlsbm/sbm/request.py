"""What a fit is asked for, and what it gives back."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import IntEnum

import numpy as np

from dmlsbm.blocks.contents import Blocks
from dmlsbm.engine.memory import Needs
from dmlsbm.engine.sweeps import DENSE_GROUPS
from dmlsbm.engine.tall import block_width
from dmlsbm.engine.view import View
from dmlsbm.sbm import settings
from dmlsbm.sbm.partition import Partition, Problem
from dmlsbm.sbm.selection import Selection
from dmlsbm.sbm.verdict import Verdict
from dmlsbm.spectral.published import Spectral


class Status(IntEnum):
    """That a node is in a group, or why it is not."""

    ASSIGNED = 0
    ISOLATED = 1
    SMALL_COMPONENT = 2
    BACKGROUND = 3


@dataclass(frozen=True)
class Request:
    k: int | None  # None: choose it by `rule`
    method: str
    rule: str
    max_k: int | None
    layer_weights: np.ndarray
    threshold: float | None
    roles_apart: bool = False
    earlier: np.ndarray | None = None  # labels to start from; -1 for nodes that have none
    two_mode: bool = False
    # In a correlation network, the share of unrelated pairs that each layer joins; 0 if not in use.
    chance_rates: np.ndarray | None = None

    def needs(self, blocks: Blocks) -> Needs:
        n_nodes, entries = blocks.n_nodes, int(blocks.entries.sum())
        k = self.k or settings.SPECTRAL_GROUPS
        whole = self.method != "auto" or self.roles_apart or block_width(k) <= DENSE_GROUPS
        width = block_width(k if whole else settings.SPECTRAL_GROUPS)
        if self.k is None and (self.method, self.rule, self.roles_apart) != (
            "auto",
            "split-merge",
            False,
        ):
            width = block_width(settings.MOST_GAPS // 2)
        groups = min(2 * k, n_nodes) if self.k is None else min(k, n_nodes)
        sampled = settings.sampled_entries(settings.SECOND_SAMPLE * n_nodes, entries)
        return Needs(width, groups, sampled_entries=sampled)


@dataclass(frozen=True, eq=False)
class Clustering:
    problem: Problem
    partition: Partition
    verdict: Verdict
    selection: Selection | None
    spectral: Spectral  # its `converged` is the search's, under "auto"
    embedded: View  # whose active nodes the embedding's rows are
    blocks: Partition | None = None  # the block model's groups, of which the answer is a level
    # Why those of some nodes that are in no group are not, though they have edges.
    set_aside: Mapping[Status, np.ndarray] = field(default_factory=dict)

    @property
    def k(self) -> int:
        return self.selection.k if self.selection else self.problem.k or self.partition.k
