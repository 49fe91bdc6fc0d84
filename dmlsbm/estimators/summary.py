"""A fit in plain words."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from dmlsbm.memberships import group_sizes
from dmlsbm.sbm.request import Status
from dmlsbm.sbm.selection import Selection
from dmlsbm.sbm.settings import DECISIVE
from dmlsbm.wording import counted, first_few

_SHOWN = 3  # layers
_RULES = {
    "split-merge": "the split-merge search",
    "eigengap": "the largest eigenvalue gap",
    "planted-partition": "the planted partition model",
    "modularity": "modularity",
    "cross-validation": "cross-validation",
}
_REASONS = {
    "planted-partition": "the block model misfits, and its groups are uncertain or unstable",
    "modularity": "the block model misfits, and finer groups change from refit to refit",
}
_UNASSIGNED = {
    Status.ISOLATED: "isolated node{}",
    Status.SMALL_COMPONENT: "node{} in small components",
    Status.BACKGROUND: "background node{}",
}
_NO_STRUCTURE = "No structure: no grouping that was found fits better than chance would."
_CAPPED = (
    "The search stopped at its cap: raise max_clusters (--max-clusters), or if none was set, the "
    "memory limit, to look further."
)


def describe_fit(model: Any) -> str:
    sizes = group_sizes(model.labels_, 0)
    groups = int(np.count_nonzero(sizes))
    found = f"Found {counted(groups, 'group{}')} of {first_few(sizes)} nodes"
    lines = [f"{found} (method {model.method}).", *_unassigned(model)]
    if model.selection_ is not None:
        lines.append(describe_selection(model.selection_, compared=model.stability_ is None))
    if model.has_structure_:
        lines += _describe_structure(model)
    elif (best := _best_evidence(model)) > 0:
        lines.append(
            "No structure is established: groups fit only a little better than chance (log Bayes "
            f"factor {best:.1f}, below {DECISIVE:g}). The edges may be too few to tell."
        )
    elif groups > 1:
        lines.append(
            "No structure: these groups fit no better than chance would. Do not interpret them."
        )
    elif model.selection_ is not None:
        lines.append(_NO_STRUCTURE)
    if not model.converged_:
        lines.append(
            "The search had not converged: raise max_iter (--max-iter)."
            if model.method == "auto"
            else f"The eigensolver had not converged after {model.n_iter_} iterations."
        )
    return "\n".join(lines)


def _describe_structure(model: Any) -> Iterator[str]:
    rule = model._assessment.tree.answer.family.rule
    if rule in _REASONS:
        yield f"These groups are those of {_RULES[rule]}, because {_REASONS[rule]}."
    yield f"Verdict: {model.verdict_}. {_grounds(model)}"
    if model.verdict_ == "unstable" and model.selection_ is None and model._verdict.supported:
        yield f"K is too high: merging these groups into {model._verdict.supported:,} fits better."
    confidence = model.confidence_[model.labels_ >= 0].mean()
    yield f"Mean confidence {confidence:.3f}; degree correction: {model.degree_correction_}."
    if telling := _leading(model.layer_names_, model.layer_importance_):
        yield f"Most telling layers: {telling}."


def _grounds(model: Any) -> str:
    if model.stability_ is not None:
        agreement = np.floor(100 * model.stability_) / 100  # never rounded up past the threshold
        text = (
            "Refits without a tenth of the edges agree with these groups to an adjusted Rand index "
            f"of {agreement:.2f}"
        )
        if model.verdict_ == "clear":
            return f"{text}."
        needed = model._verdict.stability.clear_from
        return f"{text}, below {needed:g}. There is structure, but other cuts would do as well."
    if model._verdict.supported:
        return "Some of these groups are arbitrary parts of one."
    return "The groups beat chance, and the block model fits."


def _best_evidence(model: Any) -> float:
    chosen = model.selection_
    weighed = chosen is not None and chosen.rule == "split-merge"
    return max(chosen.scores.values()) if weighed else model.evidence_


def describe_selection(selection: Selection, compared: bool) -> str:
    """Where the model misfits, its scores overstate every difference, and are not `compared`."""
    text = f"K={selection.k} was chosen by {_RULES[selection.rule]}"
    if compared and (other := selection.runner_up) is not None:
        best, second = _figures(selection.scores[selection.k], selection.scores[other])
        text += (
            f": a {'clear' if selection.clear else 'close'} choice, scoring {best} "
            f"against {second} for K={other}"
        )
        if other > selection.k and selection.scores[other] > selection.scores[selection.k]:
            text += f" (more groups must score {DECISIVE:g} higher)"
    return f"{text}. {_CAPPED}" if selection.capped else f"{text}."


def describe_paths(model: Any) -> str:
    groups, layers = counted(model.n_clusters_, "group{}"), counted(len(model.labels_), "layer{}")
    lines = [f"Found {groups} over {layers}.", *_unassigned(model)]
    if model.n_clusters == "auto" and model.n_clusters_ == model.max_clusters:
        lines.append(_CAPPED)
    if not model.has_structure_:
        lines.append(_NO_STRUCTURE)
    elif not model.changes_.any():
        lines.append("No node was found to move: fixed groups fit as well.")
    else:
        lines += [
            f"{model.changes_.mean():.1%} of the nodes move in an average step "
            f"(started from windows of {model.window_}).",
            f"Most changed: {_leading(model.layer_names_[1:], model.changes_)}. "
            f"Layers far above the usual: {first_few(model.change_layers_) or 'none'}.",
        ]
    return "\n".join(lines)


def status_counts(model: Any) -> dict[Status, int]:
    counts = np.bincount(model._status, minlength=len(Status))
    return dict(zip(Status, counts.tolist(), strict=True))


def _unassigned(model: Any) -> list[str]:
    return [
        f"{counted(count, _UNASSIGNED[status])} {'has' if count == 1 else 'have'} the label -1."
        for status, count in status_counts(model).items()
        if count and status is not Status.ASSIGNED
    ]


def _leading(names: Sequence[Any], shares: np.ndarray) -> str:
    ranked = np.argsort(-shares, kind="stable")[:_SHOWN]
    return ", ".join(f"{names[at]} ({shares[at]:.1%})" for at in ranked if shares[at])


def _figures(*scores: float) -> list[str]:
    """With enough decimals to tell them apart."""
    gap = np.ptp(scores)
    decimals = int(np.clip(np.ceil(-np.log10(gap or 1)) + 1, 0, 6))
    return [f"{round(score, decimals) + 0:,.{decimals}f}" for score in scores]
