"""Start with nothing, and add the best column until the score stops improving."""

from .engines import engine_for
from .greedy import climb
from .problem import Choice, Options, Problem


def fit(problem: Problem, options: Options) -> Choice:
    return climb(problem, options, engine_for(problem, options, []), adding=True)
