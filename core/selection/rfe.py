"""Recursive feature elimination: fit, drop the smallest standardised weight, and repeat."""

from dataclasses import replace

import numpy as np

from .engine_choice import engine_for
from .greedy import score_of
from .problem import SearchOptions, SearchResult, SearchStep, SelectionProblem
from .screening import starting_groups


def fit(problem: SelectionProblem, options: SearchOptions) -> SearchResult:
    """Eliminate down to `n_features`. If that is not given, eliminate all and keep the best set on the way."""
    start, notes = starting_groups(problem, options)
    weight_engine = engine_for(problem, replace(options, criterion="bic"), start, ridge=1.0)
    score_engine = (
        engine_for(problem, options, start, ridge=1.0)
        if options.criterion == "cv" and options.n_features is None
        else weight_engine
    )
    scored = options.n_features is None
    scores, path, reasons = [score_of(problem, options, score_engine) if scored else np.nan], [], {}
    while len(weight_engine.chosen) > (options.n_features or 0):
        weights = weight_engine.importance()
        group = max(
            (weight_engine.chosen[place] for place in np.flatnonzero(weights <= weights.min() * (1 + 1e-6))),
            key=problem.names.__getitem__,
        )
        reasons[group] = f"its weight, {weights.min():.3g}, was the smallest of the {len(weights)} left"
        for engine in {weight_engine, score_engine}:
            engine.move(group)
        scores.append(score_of(problem, options, score_engine) if scored else np.nan)
        path.append(SearchStep(group, False, scores[-1], len(weight_engine.chosen)))
    dropped = {step.group for step in path[: int(np.argmin(scores)) if scored else None]}
    kept = [group for group in start if group not in dropped]
    return SearchResult(
        kept, reasons | dict.fromkeys(kept, f"its weight is among the {len(kept)} largest"), path, notes
    )
