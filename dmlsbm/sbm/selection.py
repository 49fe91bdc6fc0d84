"""How the number of groups was chosen, and the rules other than the search's own."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from dmlsbm.engine import progress, roles
from dmlsbm.engine.checkpoint import Checkpoint
from dmlsbm.engine.counts import count_edges
from dmlsbm.engine.reweighting import HELD_OUT
from dmlsbm.engine.tall import block_width
from dmlsbm.sbm import merging, moves, settings
from dmlsbm.sbm.degrees import DegreeModel
from dmlsbm.sbm.hierarchy import Groups
from dmlsbm.sbm.model import Model
from dmlsbm.sbm.partition import Partition, Problem
from dmlsbm.spectral import embedding
from dmlsbm.spectral.eigensolver import Ritz

_CLEAR_RATIO = 1.25  # of an eigenvalue to the next, which noise seldom reaches
_SCORED_CELLS = 2**19  # summed over the coarser partitions that are scored for the summary
_PATIENCE = 2  # values of K past the best


@dataclass(frozen=True)
class Selection:
    """How K was chosen."""

    k: int
    rule: str  # "split-merge", "planted-partition", "modularity", "eigengap" or "cross-validation"
    scored: dict[int, float] | Groups = field(repr=False)  # or the groups whose merges give them
    capped: bool  # the search stopped at max_clusters, or at what memory allows
    # Of the normalised bias-adjusted squares.
    eigenvalues: np.ndarray = field(default_factory=lambda: np.empty(0))

    @cached_property
    def scores(self) -> dict[int, float]:
        """By K: log Bayes factors, ratios or log-likelihoods."""
        return self.scored if isinstance(self.scored, dict) else _scores_of_merges(self.scored)

    @property
    def runner_up(self) -> int | None:
        others = [k for k in self.scores if k != self.k]
        return max(others, key=self.scores.__getitem__, default=None)

    @property
    def stands_out(self) -> bool:
        """For the eigenvalue gap: whether it is larger than noise leaves."""
        return self.scores.get(self.k, 0) > _CLEAR_RATIO

    @property
    def clear(self) -> bool:
        if self.runner_up is None:
            return True
        best, second = self.scores[self.k], self.scores[self.runner_up]
        if self.rule == "eigengap":
            return best > _CLEAR_RATIO * second
        return best > second + settings.DECISIVE


def of_search(partition: Partition, capped: bool) -> Selection:
    return Selection(partition.k, partition.model.rule, Groups.of(partition.model), capped)


def _scores_of_merges(groups: Groups) -> dict[int, float]:
    """The evidence of these groups, and of their best merges."""
    model, cells = groups.family.of(groups.counts, groups.prior), 0
    scores = {1: 0.0, model.k: model.evidence}
    while model.k > 2 and cells < _SCORED_CELLS:
        cells += model.listed.size * model.k // 16
        model = merging.merge_some(model, 1 if len(scores) == 2 else model.k - 2)[1]
        scores[model.k] = model.evidence
    return dict(sorted(scores.items()))


def of_one_group(k: int, evidence: float, chosen: Selection | None) -> Selection:
    """Where the best that was found, `k` groups with this evidence, is no better than chance."""
    if chosen:
        return replace(
            chosen, k=1, scored=chosen.scores if 1 in chosen.scores else {}, capped=False
        )
    return Selection(1, "split-merge", {k: evidence, 1: 0.0}, False)


def for_both_roles(problem: Problem) -> Selection:
    """The larger of the senders' and the receivers' eigenvalue gaps that stand out."""
    sides = roles.sides(problem.view)
    most = min(problem.max_k, *(side.active.size for side in sides))
    choices = [by_eigengap(replace(problem, view=side, max_k=most)) for side in sides]
    chosen = max(choices, key=lambda choice: choice.k * choice.stands_out)
    return chosen if chosen.stands_out else replace(chosen, k=1, scored={})


def by_eigengap(problem: Problem) -> Selection:
    """The k of 2 or more with the largest λ_k / λ_(k+1)."""
    width, most = 2 * block_width(1), min(problem.max_k, max(2, problem.n // 4))
    while True:
        steps = embedding.squares_steps(problem.view, width, problem.options)
        ritz = embedding.converged(steps, width // 2)
        chosen = _largest_gap(ritz, most, problem.max_k)
        if chosen.stands_out or width > most or 2 * width > problem.plan.width:
            return chosen
        width *= 2


@progress.stage("choosing K")
def by_cross_validation(problem: Problem) -> Selection:
    """Fit each K with a tenth of the node pairs hidden, and score it on those pairs."""
    view, options = problem.view, replace(problem.options, checkpoint=Checkpoint())
    shown = view.hiding(options.seed)
    degrees = DegreeModel.of(shown)
    training = replace(problem, view=shown, degrees=degrees, options=options, earlier=None)
    fits, width, most = {}, 0, min(problem.max_k, problem.plan.width - 2)
    for k in range(1, most + 1):
        if block_width(k) > width:
            width = min(block_width(2 * k), problem.plan.width)
            ritz = embedding.converged(embedding.squares_steps(shown, width, options), width // 2)
        labels = embedding.spherical_labels(
            embedding.embed(ritz, k), k, options.n_init, options.seed
        )
        fit = moves.swept(replace(training, k=k), training.partition(view.of_all_nodes(labels), k))
        everything = count_edges(view, fit.labels, fit.k).edges.scaled(view.scales).dense()
        fits[k] = fit.model.counts, np.maximum(everything - fit.model.counts.edges.dense(), 0)

        # One correction for all, or a K would gain by explaining degrees that the next is given.
        correction = fit.model.prior.correction
        scores = {
            size: _held_out(Model.best(counts, [correction]), hidden)
            for size, (counts, hidden) in fits.items()
        }
        chosen = min(
            size for size in fits if scores[size] > max(scores.values()) - settings.DECISIVE
        )
        if k > chosen + max(_PATIENCE, chosen // 2):
            break
    gains = {size: score - scores[1] for size, score in scores.items()}
    return Selection(chosen, "cross-validation", gains, chosen == most > 1, ritz.values)


RULES = {"split-merge": None, "eigengap": by_eigengap, "cross-validation": by_cross_validation}


def _held_out(model: Model, hidden: np.ndarray) -> float:
    """The Poisson log-likelihood of `hidden` at the model's posterior mean rates."""
    (slots, partners, groups, ratios), _ = model.rate_ratios()
    rates = np.ones((model.rates.size, model.k, model.k))
    rates[slots, groups, partners] = ratios
    rates *= model.rates[:, None, None] / (1 + model.prior.dispersion)
    rates = rates[np.arange(len(hidden)) % len(rates)]
    table, exposures, loops, _ = model.counts.design(model.prior.correction, False)
    expected = np.einsum("acr,bcr->cab", exposures, exposures[:, table.transposes])
    expected -= loops.T[:, :, None] * np.eye(model.k)
    return float((hidden * np.log(rates) - expected * rates * HELD_OUT / (1 - HELD_OUT)).sum() / 2)


def _largest_gap(ritz: Ritz, most: int, max_k: int) -> Selection:
    """The first eigenvalue reflects degrees alone, so the gap after it does not count."""
    values = ritz.values
    # Noise straddles 0, where ratios are wild: nothing below its size counts as smaller.
    floor = max(abs(values[-1]), 1e-6 * ritz.norm, 1e-30)
    ratios = np.maximum(values[:-1], floor) / np.maximum(values[1:], floor)
    scores = {k: float(ratios[k - 1]) for k in range(2, min(most, ratios.size) + 1)}
    k = max(scores, key=scores.__getitem__, default=1)
    return Selection(k, "eigengap", scores, k == max_k > 1, values)
