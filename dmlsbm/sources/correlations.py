"""Co-expression networks: thresholded correlations, found tile by tile."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from dmlsbm.blocks.contents import Contents
from dmlsbm.engine import progress
from dmlsbm.engine.executor import Executor, Threads, current_executor
from dmlsbm.engine.memory import fits_here
from dmlsbm.engine.threads import single_threaded_blas, thread_map
from dmlsbm.errors import InputError, ResourceError
from dmlsbm.kernels import correlating
from dmlsbm.sources.expression import LEAST_SAMPLES, Expression, read_expression
from dmlsbm.sources.matrices import from_matrices
from dmlsbm.sources.options import ReadOptions

_TILE = 512  # genes a side: 1 MB, which is still in cache when it is scanned
_PROBES = 2**16  # random pairs, from which the cutoff for a density is foreseen
_TIE = 1e-12  # correlations this close are equal, so that rounding decides no edge
_BYTES_AN_EDGE = 48  # at the peak
_LAYOUT = {"separator", "decimal", "encoding", "sheet", "storage_options"}


@dataclass(frozen=True)
class Rule:
    """Which genes are tied and kept, as `Network.from_correlations` describes."""

    threshold: float | None
    density: float | None
    method: str
    absolute: bool
    signed: bool
    min_degree: int

    def __post_init__(self) -> None:
        if (self.threshold is None) == (self.density is None):
            raise InputError(
                "Give either threshold (--threshold), the least correlation of a tie, or density "
                "(--density), the share of gene pairs to tie in each layer."
            )
        for name, value in ("threshold", self.threshold), ("density", self.density):
            if value is not None and not 0 < value <= 1:
                raise InputError(f"{name} must be above 0 and at most 1, not {value}.")
        if self.method not in ("pearson", "spearman"):
            raise InputError(
                f"The correlation must be 'pearson' or 'spearman', not {self.method!r}."
            )
        if self.signed and not self.absolute:
            raise InputError(
                "signed (--signed) keeps the negative correlations that absolute=False "
                "(--positive) drops. Give one of the two."
            )
        if self.min_degree < 0:
            raise InputError(f"min_degree must be 0 or more, not {self.min_degree}.")


class _Scores(NamedTuple):
    """One layer's usable genes, centred and of unit length: a dot product is a correlation."""

    values: np.ndarray  # genes x samples, NaN where missing
    nodes: np.ndarray  # each gene's number in the network
    least_shared: int  # the samples that two genes must both have
    absolute: bool

    @property
    def n_pairs(self) -> int:
        return self.nodes.size * (self.nodes.size - 1) // 2

    def strengths(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        found = correlating.correlate(self.values, rows, columns, self.least_shared)
        return np.abs(found) if self.absolute else found

    def signs(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        return np.sign(self._replace(absolute=False).strengths(rows, columns)).astype(np.int8)


class _Pairs(NamedTuple):
    rows: np.ndarray
    columns: np.ndarray
    strengths: np.ndarray


def from_correlations(
    tables: Any,
    rule: Rule,
    genes: str,
    samples: Any,
    layer: str | None,
    names: Iterable[Any] | None,
    options: ReadOptions,
) -> Contents:
    if unusable := options.stated(besides=_LAYOUT):
        raise InputError(
            f"Expression tables have no use for {', '.join(unusable)}. Leave that out."
        )
    with progress.stage("reading expression"):
        nodes, layers = read_expression(tables, genes, samples, layer, names, options)
    executor = current_executor()
    uppers, reports, held = [], [], 0
    with progress.stage("correlating genes", len(layers)), single_threaded_blas():
        for expression in layers.values():
            scores = _standardise(expression, rule.method, rule.absolute)
            probes = _probe(scores)
            share = rule.density or float(np.mean(probes >= rule.threshold))
            _check_room(held + share * scores.n_pairs)
            if rule.threshold is None:
                cutoff, pairs = _strongest_pairs(share, probes, scores, executor)
            else:
                cutoff, pairs = rule.threshold, _pairs_reaching(rule.threshold, scores, executor)
            ends = scores.nodes[pairs.rows], scores.nodes[pairs.columns]
            weights = scores.signs(*pairs[:2]) if rule.signed else np.ones(len(ends[0]), bool)
            uppers.append(sp.csr_array((weights, ends), (nodes.size,) * 2))
            reports.append(_report(expression, scores, cutoff, uppers[-1].nnz))
            held += uppers[-1].nnz
            progress.advance()
    matrices = thread_map(lambda upper: upper + upper.T, uppers)
    del uppers
    kept = _connected_enough(matrices, rule.min_degree)
    if not kept.all():
        matrices = thread_map(lambda matrix: matrix[kept][:, kept], matrices)
    contents = from_matrices(matrices, nodes[kept], list(layers))
    notes = {key: [report[key] for report in reports] for key in reports[0]}
    notes["genes_dropped"] = int(np.count_nonzero(~kept))  # type: ignore[assignment]
    return Contents(contents.blocks, contents.nodes, list(layers), contents.layer_edges, notes)


def _check_room(edges: float) -> None:
    if not fits_here(needed := edges * _BYTES_AN_EDGE):
        limit = Threads().memory_limit()
        raise ResourceError(
            f"The network would pass {edges:,.0f} edges and {needed / 1e9:.1f} GB, but this "
            f"process may use {limit / 1e9:.1f} GB. Raise the threshold or lower the density."
        )


def _standardise(expression: Expression, method: str, absolute: bool) -> _Scores:
    values, nodes = expression
    least_shared = max(LEAST_SAMPLES, (values.shape[1] + 1) // 2)
    varies = np.fmax.reduce(values, axis=1) > np.fmin.reduce(values, axis=1)
    usable = varies & (np.count_nonzero(~np.isnan(values), axis=1) >= least_shared)
    values = np.ascontiguousarray(values[usable])
    if method == "spearman":
        import pandas as pd

        values = np.array(pd.DataFrame(values).rank(axis=1), order="C")
    values -= np.nanmean(values, axis=1, keepdims=True)
    values /= np.fmax.reduce(np.abs(values), axis=1, keepdims=True)  # or squares could overflow
    values /= np.sqrt(np.nansum(values**2, axis=1, keepdims=True))
    return _Scores(values, nodes[usable], least_shared, absolute)


def _probe(scores: _Scores) -> np.ndarray:
    """The strengths of random pairs, strongest first. They steer the work, never the result."""
    if not scores.n_pairs:
        return np.zeros(1)
    rng, n_genes = np.random.default_rng(0), scores.nodes.size
    rows = rng.integers(n_genes, size=min(_PROBES, scores.n_pairs), dtype=np.uint32)
    columns = (rows + rng.integers(1, n_genes, size=rows.size, dtype=np.uint32)) % n_genes
    return np.sort(scores.strengths(rows, columns))[::-1]


def _strongest_pairs(
    density: float, probes: np.ndarray, scores: _Scores, executor: Executor
) -> tuple[float, _Pairs]:
    """The threshold that gives `density`, and the pairs that reach it: nearly always one pass."""
    wanted = max(1, round(density * scores.n_pairs))
    rank = int(density * probes.size + 4 * np.sqrt(density * probes.size) + 4)
    while True:
        cutoff = probes[rank] if rank < probes.size else 0.0
        pairs = _pairs_reaching(cutoff, scores, executor)
        if pairs.rows.size >= wanted or cutoff <= 0:
            break
        rank *= 2
    spare = max(0, pairs.rows.size - wanted)
    threshold = min(1.0, np.partition(pairs.strengths, spare)[spare]) if pairs.rows.size else 1.0
    keep = pairs.strengths >= threshold - _TIE
    return float(threshold), _Pairs(*(array[keep] for array in pairs))


def _pairs_reaching(cutoff: float, scores: _Scores, executor: Executor) -> _Pairs:
    """The pairs of at least this strength, and above 0. A task takes one strip of tiles."""
    sent = [executor.put(value) for value in (scores, scores.values.astype(np.float32))]
    calls = [(*sent, first, cutoff) for first in range(0, max(1, scores.nodes.size), _TILE)]
    strips = executor.gather(executor.map("correlate", _strip, calls))
    return _Pairs(*map(np.concatenate, zip(*strips, strict=True)))


def _strip(scores: _Scores, single: np.ndarray, first: int, cutoff: float) -> _Pairs:
    """Screen pairs in single precision, then judge those that may pass in double.

    A gene with a missing value makes its products NaN, and those pass the screen.
    """
    rounding = (single.shape[1] + 4) * np.finfo(np.float32).eps  # bounds a unit dot product's
    floor, least = np.float32(cutoff - rounding), max(cutoff - _TIE, _TIE)
    found = []
    for column in range(first, max(1, len(single)), _TILE):
        tile = single[first : first + _TILE] @ single[column : column + _TILE].T
        rows, columns = correlating.not_below(tile, first, column, floor)
        strengths = scores.strengths(rows, columns)
        keep = strengths >= least
        found.append((rows[keep], columns[keep], strengths[keep]))
    return _Pairs(*map(np.concatenate, zip(*found, strict=True)))


def _report(
    expression: Expression, scores: _Scores, threshold: float, edges: int
) -> dict[str, Any]:
    """What was done in one layer. For unrelated normal genes, r² is Beta(1/2, samples/2 - 1)."""
    from scipy.special import betainc

    chance = 0.0
    if edges:
        shared = np.sum(np.mean(~np.isnan(scores.values), axis=0) ** 2)  # by an average pair
        tail = betainc(max(shared, scores.least_shared) / 2 - 1, 0.5, 1 - threshold**2)
        chance = min(1.0, tail / (1 if scores.absolute else 2) * scores.n_pairs / edges)
    return {
        "thresholds": float(threshold),
        "chance_shares": float(chance),
        "samples": expression.values.shape[1],
        "genes_unusable": expression.nodes.size - scores.nodes.size,
    }


def _connected_enough(matrices: list[sp.csr_array], min_degree: int) -> np.ndarray:
    degrees = sum((np.diff(matrix.indptr) for matrix in matrices), np.zeros(1, np.int64))
    if degrees.max() < min_degree:
        raise InputError(
            f"No gene has {min_degree} ties; the most is {degrees.max()}. Lower min_degree "
            "(--min-degree) or the threshold."
        )
    return degrees >= min_degree
