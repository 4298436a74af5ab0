"""An ANOVA F or chi-squared test for each column, corrected for the number of tests."""

from dataclasses import replace

import numpy as np

from .problem import SearchOptions, SearchResult, SelectionProblem
from .screening import by_threshold, marginal_tests, ranked


def fit(problem: SelectionProblem, options: SearchOptions) -> SearchResult:
    strengths, p_values = marginal_tests(problem)
    order = ranked(problem, -np.log(np.maximum(p_values, 1e-300)), strengths)
    return by_threshold(problem, replace(options, threshold=None), p_values, p_values, "p-value alone", order)
