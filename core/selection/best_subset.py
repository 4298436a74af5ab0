"""Search and score: the exact best set, by branch and bound. Past a limit of work, the best found, with a note."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache
from itertools import combinations
from math import comb

import numpy as np

from ..errors import InputError
from . import branch_and_bound as subset_tree
from . import forward
from .engine_choice import engine_for
from .problem import SearchOptions, SearchResult, SearchStep, SelectionProblem
from .screening import starting_groups, strongest

MAX_GROUPS, MAX_COLUMNS = 100, 400
MAX_ESTIMATOR_SETS = 5000
# For logistic models: rows times fits.
MAX_FITTED_ROWS, MAX_FITS = 30_000_000, 20_000

Found = tuple[list[list[int]], bool]


def _slots(problem: SelectionProblem, options: SearchOptions) -> tuple[np.ndarray, np.ndarray]:
    """The slot in which each size of set competes, and the initial score to beat in each slot."""
    sizes = np.arange(len(problem.groups) + 1)
    if options.n_features is not None:
        return sizes, np.where(sizes == options.n_features, np.inf, -np.inf)
    return (sizes, np.full(len(sizes), np.inf)) if options.criterion == "cv" else (0 * sizes, np.array([np.inf]))


def _is_penalised(options: SearchOptions) -> bool:
    return options.n_features is None and options.criterion != "cv"


def _least_squares_sets(problem: SelectionProblem, options: SearchOptions) -> Found:
    """The best least-squares set of each slot, and whether the search finished."""
    rows, shape = len(problem.target), (len(problem.groups) + 1, problem.sizes.sum() + 1)
    penalty = (
        options.penalty(problem, *np.indices(shape)) * np.ones(shape) if _is_penalised(options) else np.zeros(shape)
    )
    logarithmic = isinstance(options.criterion, str)
    scale = float(rows if logarithmic else problem.target.var())
    found = subset_tree.search(problem, penalty, *_slots(problem, options), scale, logarithmic, options.progress)
    return [np.flatnonzero(mask).tolist() for mask in found.members[np.isfinite(found.scores)]], found.proven


def _logistic_sets(problem: SelectionProblem, options: SearchOptions) -> Found:
    """As `_least_squares_sets` for classes: the same search tree, with a logistic fit at each node."""
    (slots, scores), best = _slots(problem, options), {}
    engine, limit = engine_for(problem, replace(options, criterion="bic"), []), MAX_FITTED_ROWS // len(problem.target)
    deviance, limit = cache(lambda groups: engine.loss_of(sorted(groups))), int(np.clip(limit, 300, MAX_FITS))

    def score(loss: float, groups: int, columns: int) -> float:
        return options.score(problem, loss, groups, columns) if _is_penalised(options) else loss

    def visit(fixed: frozenset[int], free: list[int]) -> bool:
        groups, fits = fixed.union(free), deviance.cache_info().misses
        if (own := score(deviance(groups), len(groups), problem.sizes[list(groups)].sum())) < scores[
            slots[len(groups)]
        ]:
            scores[slots[len(groups)]], best[slots[len(groups)]] = own, sorted(groups)
        if fits > limit:
            return False
        free = sorted(free, key=lambda group: -deviance(groups - {group}))
        if fits * 10 // limit < deviance.cache_info().misses * 10 // limit:
            options.progress(
                f"The exact search has used {min(1, deviance.cache_info().misses / limit):.0%} of its limit."
            )
        for place in reversed(range(len(free))):
            kept, loss = fixed.union(free[:place]), deviance(groups - {free[place]})
            columns, sizes = problem.sizes[list(kept)].sum(), range(len(kept), len(groups))
            can_improve = any(score(loss, size, columns + size - len(kept)) < scores[slots[size]] for size in sizes)
            if can_improve and not visit(kept, free[place + 1 :]):
                return False
        return True

    proven = visit(frozenset(), list(range(len(problem.groups))))
    return list(best.values()), proven


def _every_set(problem: SelectionProblem, options: SearchOptions) -> Found:
    """Every subset of an allowed size, for an estimator that gives no bound to prune by."""
    count = len(problem.groups)
    sizes = range(count + 1) if options.n_features is None else [options.n_features]
    if (total := sum(comb(count, size) for size in sizes)) > MAX_ESTIMATOR_SETS:
        raise InputError(
            f"best_subset would cross-validate the estimator on {total:.3g} sets; the limit is {MAX_ESTIMATOR_SETS:,}. "
            "Use forward or backward, or leave the estimator out."
        )
    return [list(groups) for size in sizes for groups in combinations(range(count), size)], True


def _shortlist(problem: SelectionProblem, options: SearchOptions, greedy: list[int]) -> tuple[list[int], list[str]]:
    """The groups to search, and notes.

    They are sorted by name, so that ties do not depend on the order of the columns.
    """
    groups, notes = starting_groups(problem, options)
    if len(groups) > MAX_GROUPS or problem.sizes[groups].sum() > MAX_COLUMNS:
        groups = strongest(problem, MAX_GROUPS)
        groups = groups[: max(1, int((np.cumsum(problem.sizes[groups]) <= MAX_COLUMNS).sum()))]
        notes = [f"The exact search took the {len(groups)} columns that are strongest alone, and those of forward."]
    return sorted({*groups, *greedy}, key=problem.names.__getitem__), notes


def fit(problem: SelectionProblem, options: SearchOptions) -> SearchResult:
    search: Callable[[SelectionProblem, SearchOptions], Found] = (
        _logistic_sets if problem.n_classes else _least_squares_sets
    )
    greedy = forward.fit(problem, options).groups if options.estimator is None else []
    groups, notes = _shortlist(problem, options, greedy)
    options.progress(
        f"Searching the sets of {len(groups)} columns. At a fixed limit of work it settles for the best so far."
    )
    found, proven = (search if options.estimator is None else _every_set)(problem.only(groups), options)
    sets = [[groups[place] for place in places] for places in found] + ([] if proven else [greedy])
    notes += [] if proven else ["The exact search reached its limit of work, so this is the best set that it found."]
    engine = engine_for(problem, options, [])
    scores = [
        float(options.score(problem, engine.loss_of(each), len(each), problem.sizes[each].sum())) for each in sets
    ]
    kept = sets[int(np.argmin(scores))]
    reasons = {
        g: f"it is {'in' if g in kept else 'not in'} the best set, of {len(kept)}" for g in range(len(problem.groups))
    }
    path = (
        [SearchStep(None, True, score, len(each)) for each, score in zip(sets, scores)]
        if len(sets) <= MAX_GROUPS
        else []
    )
    return SearchResult(kept, reasons, path, notes)
