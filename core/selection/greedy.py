"""The loop that forward and backward selection share."""

import numpy as np

from .engine import Engine
from .problem import SearchOptions, SearchResult, SearchStep, SelectionProblem

TIE = 1e-9


def score_of(problem: SelectionProblem, options: SearchOptions, engine: Engine) -> float:
    """The penalised loss of the engine's current set; lower is better."""
    return float(options.score(problem, engine.loss(), len(engine.chosen), problem.sizes[engine.chosen].sum()))


def greedy_search(problem: SelectionProblem, options: SearchOptions, engine: Engine, adding: bool) -> SearchResult:
    """Move one group at a time: until `n_features` are chosen, or else while the score improves."""
    direction, score = 1 if adding else -1, score_of(problem, options, engine)
    path, reasons = [], {}
    label = "the cross-validated loss" if options.criterion == "cv" or options.estimator is not None else "the score"
    name_order = np.argsort(np.argsort(problem.names))
    while len(engine.chosen) != options.n_features:
        inside = set(engine.chosen)
        candidates = [group for group in range(len(problem.groups)) if (group in inside) != adding]
        columns = problem.sizes[engine.chosen].sum()
        if not candidates or (adding and options.n_features is None and columns >= len(problem.target) / 2):
            break
        losses = engine.losses_after(candidates, adding)
        scores = options.score(
            problem, losses, len(inside) + direction, columns + direction * problem.sizes[candidates]
        )
        # Ties go by name, so that the order of the columns does not matter.
        tied = np.flatnonzero(scores <= scores.min() + TIE * abs(scores.min()))
        best = tied[np.argmin(direction * name_order[candidates][tied])]
        if options.n_features is None and scores[best] >= score - direction * TIE * abs(score):
            verb = "adding" if adding else "removing"
            reasons |= {
                g: f"{verb} it would worsen {label} by {max(0, s - score):.3g}"
                for g, s in zip(candidates, scores)
                if s < np.inf
            }
            break
        change = "improving" if scores[best] <= score else "worsening"
        reasons[candidates[best]] = (
            f"{'added' if adding else 'removed'} at step {len(path) + 1}, "
            f"{change} {label} by {abs(score - scores[best]):.3g}"
        )
        engine.move(candidates[best])
        score = float(scores[best])
        path.append(SearchStep(candidates[best], adding, score, len(engine.chosen)))
    return SearchResult(list(engine.chosen), reasons, path)
