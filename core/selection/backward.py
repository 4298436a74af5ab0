"""Start with everything, and remove the worst column until the score stops improving."""

from .engine_choice import engine_for
from .greedy import greedy_search
from .problem import SearchOptions, SearchResult, SelectionProblem
from .screening import starting_groups


def fit(problem: SelectionProblem, options: SearchOptions) -> SearchResult:
    start, notes = starting_groups(problem, options)
    choice = greedy_search(problem, options, engine_for(problem, options, start), adding=False)
    return SearchResult(choice.groups, choice.reasons, choice.path, notes)
