"""A fit in plain words."""

from typing import Any

import numpy as np

from dmlsbm.algorithms.choose_k import Selection

_SHOWN = 12
_RULES = {
    "split-merge": "the split-merge search",
    "eigengap": "the largest eigenvalue gap",
    "modularity": "modularity, among the largest eigenvalue gaps",
    "cross-validation": "cross-validation",
}


def describe_fit(model: Any) -> str:
    sizes = np.bincount(model.labels_ + 1)
    shown = ", ".join(str(size) for size in sizes[1 : _SHOWN + 1]) + ", ..." * (
        sizes.size > _SHOWN + 1
    )
    groups = int(np.count_nonzero(sizes[1:]))
    lines = [f"Found {groups} group{'s' * (groups > 1)} of {shown} nodes (method {model.method})."]
    if sizes[0]:
        lines.append(f"{sizes[0]:,} isolated nodes have the label -1.")
    if model.selection_ is not None:
        lines.append(describe_selection(model.selection_))
    if model.has_structure_:
        confidence = model.confidence_[model.labels_ >= 0].mean()
        lines.append(
            f"Mean confidence {confidence:.3f}; degree correction: {model.degree_correction_}."
        )
        ranked = np.argsort(-model.layer_importance_, kind="stable")[:3]
        layers = (f"{model.layer_names_[at]} ({model.layer_importance_[at]:.1%})" for at in ranked)
        lines.append(f"Most telling layers: {', '.join(layers)}.")
    elif groups > 1:
        lines.append(
            "No structure: these groups fit no better than chance would. Do not interpret them."
        )
    elif model.selection_ is not None:
        lines.append("No structure: no grouping that was found fits better than chance would.")
    if not model.converged_:
        lines.append(f"The eigensolver had not converged after {model.n_iter_} iterations.")
    return "\n".join(lines)


def describe_selection(selection: Selection) -> str:
    text = f"K={selection.k} was chosen by {_RULES[selection.rule]}"
    if (other := selection.runner_up) is not None:
        best, second = selection.scores[selection.k], selection.scores[other]
        text += (
            f": a {'clear' if selection.clear else 'close'} choice, scoring {_figure(best)} "
            f"against {_figure(second)} for K={other}"
        )
    cap = " The search stopped at its cap: raise max_clusters (--max-clusters) to look further."
    return text + "." + (cap if selection.capped else "")


def _figure(score: float) -> str:
    return f"{score:,.0f}" if abs(score) >= 100 else f"{round(score, 6) + 0:.3g}"
