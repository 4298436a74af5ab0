"""Choose the engine for a problem: least squares, logistic regression or the user's estimator."""

from .engine import Engine
from .estimator_engine import EstimatorEngine
from .linear_engine import LinearEngine
from .logistic_engine import LogisticEngine
from .problem import SearchOptions, SelectionProblem


def engine_for(problem: SelectionProblem, options: SearchOptions, chosen: list[int], ridge: float = 1e-3) -> Engine:
    """An engine fitted to the `chosen` groups.

    `ridge` is for logistic models, whose weights have no bound where the classes can be separated.
    """
    if options.estimator is not None:
        return EstimatorEngine(problem, options.estimator, chosen)
    if problem.n_classes:
        return LogisticEngine(problem, chosen, options.criterion == "cv", ridge)
    return LinearEngine(problem, chosen, options.criterion == "cv")
