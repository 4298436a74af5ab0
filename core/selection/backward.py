"""Start with everything, and remove the worst column until the score stops improving."""

from .engines import engine_for
from .greedy import climb
from .problem import Choice, Options, Problem
from .screening import fittable


def fit(problem: Problem, options: Options) -> Choice:
    start, notes = fittable(problem, options)
    choice = climb(problem, options, engine_for(problem, options, start), adding=False)
    return Choice(choice.groups, choice.reasons, choice.path, notes)
