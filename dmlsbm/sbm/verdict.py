"""Whether groups are better than chance, and whether they can be relied on."""

from dataclasses import dataclass

import scipy.sparse as sp
from scipy.sparse.csgraph import connected_components

from dmlsbm.sbm import merging, settings
from dmlsbm.sbm.model import Model
from dmlsbm.sbm.stability import Stability


@dataclass(frozen=True, eq=False)
class Verdict:
    """`evidence` is the block model's log Bayes factor against chance, for the groups or, where
    they are too many to beat chance, for their best unions."""

    evidence: float = 0.0
    supported: int | None = None  # a number of groups below the given one that fits better
    stability: Stability | None = None

    @property
    def has_structure(self) -> bool:
        return self.evidence > settings.DECISIVE

    @property
    def name(self) -> str:
        if not self.has_structure:
            return "none"
        if refits := self.stability:
            return "clear" if refits.agreement >= refits.clear_from else "unstable"
        return "unstable" if self.supported else "clear"


def judge(model: Model, two_mode: bool, unions: bool = True) -> Verdict:
    """In a two-mode network, chance already has the two sides. `unions` need no trying if the
    search was free to merge."""
    model = model if type(model) is Model else Model.best(model.counts)
    chance = _evidence_of_sides(model) if two_mode else 0.0
    fewer = merging.merge_while_better(model)[1] if unions else model
    fewer = Model.best(fewer.counts) if fewer.k < model.k else model
    evidence = model.evidence - chance
    if evidence <= settings.DECISIVE < fewer.evidence - chance:
        evidence = fewer.evidence - chance
    too_many = fewer.evidence > model.evidence + settings.DECISIVE
    return Verdict(evidence, fewer.k if too_many else None)


def _evidence_of_sides(model: Model) -> float:
    """Of the two unions of groups that every edge joins; 0 if some group has both sides in it."""
    table, k = model.counts.edges, model.k
    table = table.selected(table.weights > 0)
    links = sp.coo_array((table.weights, (table.groups, table.partners)), (k, k))
    # Groups on one side are an even number of steps apart.
    cover = sp.block_array([[None, links], [links, None]])
    even, odd = connected_components(cover, directed=False)[1].reshape(2, k)
    if (even == odd).any():
        return 0.0
    return max(Model.best(model.counts.merged((even > odd).astype(int), 2)).evidence, 0)
