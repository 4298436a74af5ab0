"""Least squares by the sweep operator: adding or removing a column is a rank-one update of the cross-products."""

from copy import copy

import numpy as np
from scipy.linalg.blas import dger  # pyright: ignore[reportAttributeAccessIssue]

from ..splitting import FOLDS
from .cross_products import centred, cross_products
from .engine import Engine
from .problem import SelectionProblem

# Added to a unit diagonal. It makes collinear columns invertible, and then free to remove.
RIDGE = 1e-10


class LinearEngine(Engine):
    """A least-squares engine.

    After sweeping the chosen columns S, `swept[f]` holds, for fold `f`: minus the inverse on S x S, the weights on S of
    every other column, and the residual cross-products among the others.
    """

    def __init__(self, problem: SelectionProblem, chosen: list[int], cross_validate: bool = False) -> None:
        self.problem, self.width = problem, problem.matrix.shape[1]
        self.held_out = None
        if cross_validate:
            parts = [cross_products(problem, np.flatnonzero(problem.folds == fold)) for fold in range(FOLDS)]
            whole = sum(parts[1:], parts[0])
            trains = np.array([centred(whole - part) for part in parts])
            self.held_out = np.array([centred(part, whole - part) for part in parts])
            self.spreads = np.maximum([centred(part[self.width :, self.width :])[0, 0] for part in parts], 1e-300)
        else:
            whole = cross_products(problem)
            trains = centred(whole)[None]
        norms = np.sqrt(np.maximum(centred(whole).diagonal(), 0))
        self.norms = np.where(norms > 0, norms, 1)
        self.means = whole[-1, : self.width] / whole[-1, -1] + problem.matrix[
            :: max(1, len(problem.matrix) // 100)
        ].mean(axis=0)
        scale = np.outer(self.norms, self.norms)
        self.products = trains / scale + RIDGE * np.eye(len(scale))
        if self.held_out is not None:
            self.held_out *= self.norms[-1] ** 2 / scale
        self.first_columns = np.array([group[0] for group in problem.groups], dtype=int)
        self._start(chosen)

    def _start(self, chosen: list[int]) -> None:
        self.chosen, self.swept = list(chosen), self.products.copy()
        self.inside = np.zeros(self.products.shape[1], bool)
        if chosen:
            columns = self.problem.columns_of(chosen)
            self.inside[columns] = True
            rows = self.products[:, columns]
            weights = np.linalg.solve(rows[:, :, columns], rows)
            self.swept -= rows.transpose(0, 2, 1) @ weights
            self.swept[:, columns], self.swept[:, :, columns] = weights, weights.transpose(0, 2, 1)
            self.swept[:, columns[:, None], columns] = -np.linalg.inv(rows[:, :, columns])

    def move(self, group: int) -> None:
        adding, columns = group not in self.chosen, self.problem.groups[group]
        chosen = [*self.chosen, group] if adding else [other for other in self.chosen if other != group]
        if not adding and self.swept[:, columns, columns].min() < -1e6:
            return self._start(chosen)  # sweeping a collinear column out would leave only rounding error
        for column in columns:
            for swept in self.swept:
                line, pivot = swept[column].copy(), swept[column, column]
                pivot = max(pivot, RIDGE) if adding else pivot
                dger(-1 / pivot, line, line, a=swept.T, overwrite_a=True)
                swept[column] = swept[:, column] = line / abs(pivot)
                swept[column, column] = -1 / pivot
        self.chosen, self.inside[columns] = chosen, adding
        return None

    def _as_loss(self, errors: np.ndarray) -> np.ndarray:
        """The loss from each fold's squared errors: minus the mean R² under cross-validation, or else the deviance."""
        if self.held_out is not None:
            return (errors / self.spreads[:, None]).mean(axis=0) - 1
        rows = len(self.problem.target)
        return rows * np.log(np.maximum(errors[0], 1e-8) * self.norms[-1] ** 2 / rows)

    def _residual_weights(self, columns: np.ndarray) -> np.ndarray:
        """For each fold, the combination of all columns that leaves the residual of each of `columns`."""
        weights = -self.swept[:, :, columns] * self.inside[:, None]
        outside = np.flatnonzero(~self.inside[columns])
        weights[:, columns[outside], outside] = 1
        return weights

    def _errors(self, residual: np.ndarray) -> np.ndarray:
        return self.swept[:, -1, -1:] if self.held_out is None else (residual * (self.held_out @ residual)).sum(axis=1)

    def loss(self) -> float:
        return float(self._as_loss(self._errors(self._residual_weights(np.array([-1]))))[0])

    def loss_of(self, groups: list[int]) -> float:
        other = copy(self)
        other._start(groups)
        return other.loss()

    def losses_after(self, groups: list[int], adding: bool) -> np.ndarray:
        columns = self.first_columns[groups]
        residual = self._residual_weights(np.array([-1]))
        pivots, reach = self.swept[:, columns, columns], self.swept[:, -1, columns]
        slopes = np.where(np.abs(pivots) > 100 * RIDGE, reach / np.where(pivots == 0, 1, pivots), 0)
        if self.held_out is None:
            errors = self._errors(residual) - slopes * reach
        else:
            directions = self._residual_weights(columns)
            errors = self._errors(residual - slopes[:, None] * directions)
        for place in np.flatnonzero(self.problem.sizes[groups] > 1):
            block = self.problem.groups[groups[place]]
            reach = self.swept[:, block, -1:]
            pivots = self.swept[:, block[:, None], block] + 100 * RIDGE * adding * np.eye(len(block))
            slopes = np.linalg.solve(pivots, reach)
            if self.held_out is None:
                errors[:, place] = self.swept[:, -1, -1] - (slopes * reach).sum(axis=(1, 2))
            else:
                errors[:, place] = self._errors(residual - self._residual_weights(block) @ slopes)[:, 0]
        return self._as_loss(errors)

    def importance(self) -> np.ndarray:
        weights = self.swept[:, -1].mean(axis=0)
        sizes = np.abs(weights[self.first_columns[self.chosen]])
        for place in np.flatnonzero(self.problem.sizes[self.chosen] > 1):
            sizes[place] = np.linalg.norm(weights[self.problem.groups[self.chosen[place]]])
        return sizes
