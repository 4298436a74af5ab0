"""Keep the columns that correlate with the target: beyond `threshold`, or else significantly."""

from .problem import SearchOptions, SearchResult, SelectionProblem
from .screening import by_threshold, marginal_tests, ranked


def fit(problem: SelectionProblem, options: SearchOptions) -> SearchResult:
    strengths, p_values = marginal_tests(problem)
    return by_threshold(
        problem, options, strengths, p_values, "correlation with the target", ranked(problem, strengths)
    )
