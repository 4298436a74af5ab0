"""What a greedy search needs of a model, and which model serves a problem."""

from abc import ABC, abstractmethod

import numpy as np

from .problem import Options, Problem


class Engine(ABC):
    """A model fitted to the `chosen` groups. A loss is a deviance, or a cross-validated loss."""

    chosen: list[int]

    @abstractmethod
    def loss(self) -> float: ...

    @abstractmethod
    def loss_of(self, groups: list[int]) -> float:
        """The loss of any other set, fitted afresh."""

    @abstractmethod
    def losses_after(self, groups: list[int], adding: bool) -> np.ndarray:
        """The loss after adding or removing each group alone. It may be infinite for one that cannot be best."""

    @abstractmethod
    def move(self, group: int) -> None:
        """Add the group, or remove it if it is chosen."""

    @abstractmethod
    def importance(self) -> np.ndarray:
        """The size of the standardised weights of each chosen group."""


def engine_for(problem: Problem, options: Options, chosen: list[int], ridge: float = 1e-3) -> Engine:
    """`ridge` is for logistic models, whose weights have no bound where the classes can be separated."""
    from .general_engine import GeneralEngine
    from .linear_engine import LinearEngine
    from .logistic_engine import LogisticEngine

    if options.estimator is not None:
        return GeneralEngine(problem, options.estimator, chosen)
    cross_validate = options.criterion == "cv"
    return (
        LogisticEngine(problem, chosen, cross_validate, ridge)
        if problem.n_classes
        else LinearEngine(problem, chosen, cross_validate)
    )
