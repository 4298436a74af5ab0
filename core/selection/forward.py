"""Start with nothing, and add the best column until the score stops improving."""

from .engine_choice import engine_for
from .greedy import greedy_search
from .problem import SearchOptions, SearchResult, SelectionProblem


def fit(problem: SelectionProblem, options: SearchOptions) -> SearchResult:
    return greedy_search(problem, options, engine_for(problem, options, []), adding=True)
