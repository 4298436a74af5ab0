"""Which model serves a problem."""

from .engine import Engine
from .general_engine import GeneralEngine
from .linear_engine import LinearEngine
from .logistic_engine import LogisticEngine
from .problem import SearchOptions, SelectionProblem


def engine_for(problem: SelectionProblem, options: SearchOptions, chosen: list[int], ridge: float = 1e-3) -> Engine:
    """`ridge` is for logistic models, whose weights have no bound where the classes can be separated."""
    if options.estimator is not None:
        return GeneralEngine(problem, options.estimator, chosen)
    if problem.n_classes:
        return LogisticEngine(problem, chosen, options.criterion == "cv", ridge)
    return LinearEngine(problem, chosen, options.criterion == "cv")
