"""Tests of one column at a time, and the shortlists that they make for searches that cannot take every column."""

import numpy as np
from scipy.special import chdtrc, fdtrc

from ..numeric.whitening import orthonormal, whitening
from .cross_products import standardise
from .problem import SearchOptions, SearchResult, SelectionProblem

SIGNIFICANCE = 0.05
CELLS_AT_ONCE = 1 << 22


def marginal_tests(problem: SelectionProblem) -> tuple[np.ndarray, np.ndarray]:
    """For each group, its correlation with the target and the p-value of that.

    For numbers that is Pearson's r or the correlation ratio, with an F test. For a category against classes it is
    Cramér's V, with a chi-squared test.
    """
    rows, columns = len(problem.target), problem.matrix
    responses = orthonormal(standardise(problem.responses))
    blocks = np.array_split(columns, min(columns.shape[1], columns.size // CELLS_AT_ONCE + 1), axis=1)
    overlaps = np.concatenate([((responses.T @ standardise(block)) ** 2).sum(axis=0) for block in blocks]) / rows
    explained, ranks = overlaps[[group[0] for group in problem.groups]], np.ones(len(problem.groups))
    for group in np.flatnonzero(problem.sizes > 1):
        own = standardise(columns[:, problem.groups[group]])
        turn = whitening(own)
        explained[group], ranks[group] = ((responses.T @ own @ turn) ** 2).sum(), max(1, turn.any(axis=0).sum())
    outcomes = max(1, responses.any(axis=0).sum())
    freedom, left = ranks * outcomes, np.maximum(1, rows - 1 - ranks * outcomes)
    share = np.minimum(explained / np.minimum(ranks, outcomes), 1)
    p_values = fdtrc(freedom, left, share / freedom / np.maximum((1 - share) / left, 1e-300))
    is_table = np.array([group in problem.categorical or ranks[group] > 1 for group in range(len(ranks))], bool) & (
        problem.n_classes > 0
    )
    return np.sqrt(share), np.where(is_table, chdtrc(freedom, rows * explained), p_values)


def ranked(problem: SelectionProblem, *scores: np.ndarray) -> list[int]:
    """The groups, highest first: by the first of `scores`, then the next, then by name."""
    return np.lexsort((np.array(problem.names), *(-np.round(score, 12) for score in reversed(scores)))).tolist()


def strongest(problem: SelectionProblem, count: int) -> list[int]:
    """The `count` groups with the smallest marginal p-values."""
    strengths, p_values = marginal_tests(problem)
    return ranked(problem, -np.log(np.maximum(p_values, 1e-300)), strengths)[:count]


def by_threshold(
    problem: SelectionProblem,
    options: SearchOptions,
    sizes: np.ndarray,
    p_values: np.ndarray,
    what: str,
    order: list[int],
) -> SearchResult:
    """Keep the first `n_features` of `order`; else those past `threshold`; else the significant (Holm-corrected)."""
    by_p_value = np.argsort(p_values, kind="stable")
    corrected = np.empty(len(p_values))
    corrected[by_p_value] = np.minimum(
        1, np.maximum.accumulate(p_values[by_p_value] * (problem.n_searched - np.arange(len(p_values))))
    )
    if options.n_features is not None:
        kept, tests = order[: options.n_features], [f"rank {order.index(group) + 1}" for group in range(len(order))]
    elif options.threshold is not None:
        kept = [g for g in order if sizes[g] > options.threshold]
        tests = [f"the threshold is {options.threshold:g}"] * len(order)
    else:
        kept = [g for g in order if corrected[g] < SIGNIFICANCE]
        tests = [f"corrected p {p_value:.2g}" for p_value in corrected]
    return SearchResult(kept, {group: f"its {what} is {sizes[group]:.3g} ({tests[group]})" for group in order})


def starting_groups(problem: SelectionProblem, options: SearchOptions) -> tuple[list[int], list[str]]:
    """The groups that a search can start with: all, unless there are too few rows to fit them at once."""
    rows, per_column = len(problem.target), max(1, problem.n_classes - 1)
    if problem.sizes.sum() * per_column <= (0.3 if problem.n_classes else 0.75) * rows or options.estimator is not None:
        return list(range(len(problem.groups))), []
    order = strongest(problem, len(problem.groups))
    count = max(
        options.n_features or 1, int((np.cumsum(problem.sizes[order]) * per_column <= rows / np.log(rows + 2)).sum())
    )
    return order[:count], [
        f"{rows:,} rows cannot fit every column at once, so it began with the {count} that are strongest alone."
    ]
