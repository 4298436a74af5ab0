"""Keep the columns that correlate with the target: beyond `threshold`, or else beyond chance."""

from .problem import Choice, Options, Problem
from .screening import by_threshold, marginal_tests, ranked


def fit(problem: Problem, options: Options) -> Choice:
    strengths, chances = marginal_tests(problem)
    return by_threshold(problem, options, strengths, chances, "correlation with the target", ranked(problem, strengths))
