"""Searches with any scikit-learn estimator, by cross-validating each candidate."""

from typing import Any

import numpy as np

from ..errors import InputError
from ..splitting import FOLDS
from .cross_products import standardise
from .engine import Engine
from .problem import SelectionProblem


class EstimatorEngine(Engine):
    """An engine whose loss is minus the estimator's cross-validated score."""

    def __init__(self, problem: SelectionProblem, estimator: Any, chosen: list[int]) -> None:
        self.problem, self.estimator, self.chosen = problem, estimator, list(chosen)

    def loss_of(self, groups: list[int]) -> float:
        from sklearn.dummy import DummyClassifier, DummyRegressor
        from sklearn.model_selection import cross_val_score

        model = self.estimator if groups else DummyClassifier() if self.problem.n_classes else DummyRegressor()
        matrix = self.problem.matrix[:, self.problem.columns_of(sorted(groups) or [0])]
        return -float(cross_val_score(model, matrix, self.problem.target, cv=FOLDS, error_score="raise").mean())  # pyright: ignore

    def loss(self) -> float:
        return self.loss_of(self.chosen)

    def losses_after(self, groups: list[int], adding: bool) -> np.ndarray:
        return np.array([self.loss_of(list(set(self.chosen) ^ {group})) for group in groups])

    def move(self, group: int) -> None:
        self.chosen = (
            [other for other in self.chosen if other != group] if group in self.chosen else [*self.chosen, group]
        )

    def importance(self) -> np.ndarray:
        from sklearn.base import clone

        fitted: Any = clone(self.estimator)
        fitted.fit(standardise(self.problem.matrix[:, self.problem.columns_of(self.chosen)]), self.problem.target)
        weights = getattr(fitted, "coef_", getattr(fitted, "feature_importances_", None))
        if weights is None:
            raise InputError(
                f"{type(fitted).__name__} has no weights or importances. Use the method forward or backward."
            )
        group_of = self.problem.group_of(self.chosen)
        return np.sqrt(np.bincount(group_of, (np.atleast_2d(weights) ** 2).sum(axis=0)))
