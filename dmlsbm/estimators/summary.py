"""A fit in plain words."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from dmlsbm.memberships import group_sizes
from dmlsbm.sbm.selection import Selection
from dmlsbm.sbm.settings import DECISIVE
from dmlsbm.wording import counted, first_few

_SHOWN = 3  # layers
_RULES = {
    "split-merge": "the split-merge search",
    "eigengap": "the largest eigenvalue gap",
    "planted-partition": "the planted partition model, since no block model fits",
    "modularity": "modularity, since no block model fits and finer groups are unstable",
    "cross-validation": "cross-validation",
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
    lines = [
        f"{found} (method {model.method}).",
        *_isolated(model.labels_, model._assessment.n_set_aside),
    ]
    if model.selection_ is not None:
        lines.append(describe_selection(model.selection_))
    if model.has_structure_:
        confidence = model.confidence_[model.labels_ >= 0].mean()
        lines.append(
            f"Mean confidence {confidence:.3f}; degree correction: {model.degree_correction_}."
        )
        telling = _leading(model.layer_names_, model.layer_importance_)
        lines.append(f"Most telling layers: {telling}.")
        if model.evidence_ < 0:
            lines.append("Yet as they stand these groups fit worse than chance: K may be too high.")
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


def _best_evidence(model: Any) -> float:
    chosen = model.selection_
    weighed = chosen is not None and chosen.rule == "split-merge"
    return max(chosen.scores.values()) if weighed else model.evidence_


def describe_selection(selection: Selection) -> str:
    text = f"K={selection.k} was chosen by {_RULES[selection.rule]}"
    if (other := selection.runner_up) is not None:
        best, second = selection.scores[selection.k], selection.scores[other]
        text += (
            f": a {'clear' if selection.clear else 'close'} choice, scoring {_figure(best)} "
            f"against {_figure(second)} for K={other}"
        )
        if second > best:
            text += f" (more groups must score {DECISIVE:g} higher)"
    return f"{text}. {_CAPPED}" if selection.capped else f"{text}."


def describe_paths(model: Any) -> str:
    groups, layers = counted(model.n_clusters_, "group{}"), counted(len(model.labels_), "layer{}")
    lines = [f"Found {groups} over {layers}.", *_isolated(model.labels_[0])]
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


def _isolated(labels: np.ndarray, set_aside: int = 0) -> list[str]:
    count = np.count_nonzero(labels < 0) - set_aside
    have = "node has" if count == 1 else "nodes have"
    lines = [f"{count:,} isolated {have} the label -1."] if count else []
    return lines + [f"{set_aside:,} nodes in small components have the label -1."] * (set_aside > 0)


def _leading(names: Sequence[Any], shares: np.ndarray) -> str:
    ranked = np.argsort(-shares, kind="stable")[:_SHOWN]
    return ", ".join(f"{names[at]} ({shares[at]:.1%})" for at in ranked if shares[at])


def _figure(score: float) -> str:
    return f"{score:,.0f}" if abs(score) >= 100 else f"{round(score, 6) + 0:.3g}"
