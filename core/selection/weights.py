"""Keep the columns whose standardised regression weights are beyond `threshold`, or else significant.

Collinear columns can trade their weights freely, so each such group is named, and tested as one.
"""

from dataclasses import replace

import numpy as np
from scipy.sparse.csgraph import connected_components
from scipy.special import chdtrc

from ..errors import listed
from .cross_products import inverse_correlations
from .engine_choice import engine_for
from .logistic_engine import LogisticEngine
from .problem import SearchOptions, SearchResult, SelectionProblem
from .screening import by_threshold, ranked, starting_groups

MIN_VARIANCE_INFLATION, MIN_PARTIAL_CORRELATION = 10, 0.5


def collinear_sets(problem: SelectionProblem) -> list[list[int]]:
    """Groups that the others all but determine, joined where their partial correlation is strong."""
    inverse = inverse_correlations(problem)
    inflation, group_of = inverse.diagonal(), problem.group_of()
    tied = (np.abs(inverse) > MIN_PARTIAL_CORRELATION * np.sqrt(np.outer(inflation, inflation))) & (
        inflation > MIN_VARIANCE_INFLATION
    )
    links = np.zeros((len(problem.groups),) * 2, bool)
    links[tuple(group_of[side] for side in np.nonzero(tied & tied.T))] = True
    labels = connected_components(links)[1]
    return [np.flatnonzero(labels == label).tolist() for label in np.flatnonzero(np.bincount(labels) > 1)]


def fit(problem: SelectionProblem, options: SearchOptions) -> SearchResult:
    start, notes = starting_groups(problem, options)
    part, everything = problem.only(start), list(range(len(start)))
    bic_options = replace(options, criterion="bic", estimator=None)
    engine = engine_for(part, bic_options, everything, ridge=1.0)
    sizes = (engine if options.estimator is None else engine_for(part, options, everything)).importance()
    loss = engine.loss()
    rises = (
        engine.wald_tests(everything)
        if isinstance(engine, LogisticEngine)
        else engine.losses_after(everything, False) - loss
    )
    freedom, sets = part.sizes * max(1, part.n_classes - 1), collinear_sets(part)
    for members in sets:
        rises[members] = engine_for(part, bic_options, sorted(set(everything) - set(members)), ridge=1.0).loss() - loss
        freedom[members] = freedom[members].sum()
    # Bartlett's correction, for the degrees of freedom that the other columns use up.
    p_values = chdtrc(
        freedom, np.maximum(rises, 0) * (1 if part.n_classes else 1 - (part.sizes.sum() + 1) / len(part.target))
    )
    choice = by_threshold(part, options, sizes, p_values, "standardised weight", ranked(part, sizes))
    reasons = {start[group]: reason for group, reason in choice.reasons.items()}
    for members in sets:
        names = listed(sorted(part.names[group] for group in members))
        notes.append(f"{names} are collinear, so their weights are arbitrary.")
        reasons |= {start[group]: f"{reasons[start[group]]}, among the collinear {names}" for group in members}
    return SearchResult([start[group] for group in choice.groups], reasons, notes=notes)
