"""Logistic searches: a score or Wald test ranks the candidates, and only the best few are refitted."""

from functools import cached_property

import numpy as np

from ..numeric.logistic import LogisticFit, fit_logistic, likelihood, logistic_hessian
from ..splitting import FOLDS
from .engine import Engine
from .linear_engine import LinearEngine
from .problem import SelectionProblem

REFITS = 3
# A candidate is refitted only if its estimated gain is this share of the best; past a gain this clear, only the best.
RIVAL_SHARE, CLEAR_GAIN = 0.5, 200


class LogisticEngine(Engine):
    """An engine for classes, which warm-starts each refit from the current model."""

    def __init__(self, problem: SelectionProblem, chosen: list[int], cross_validate: bool, ridge: float) -> None:
        self.problem, self.cross_validate, self.ridge = problem, cross_validate, ridge
        self.classes = np.ascontiguousarray(problem.responses.T, np.float32)
        self.standardised: dict[int, np.ndarray] = {}
        self.tried: dict[int, LogisticFit] = {}
        self.chosen = list(chosen)
        self.design = self._design(self.chosen)
        self.fit = fit_logistic(self.design, self.classes, ridge)

    @cached_property
    def linear(self) -> LinearEngine:
        """A least-squares engine, for the variance of each candidate that the chosen columns leave unexplained."""
        return LinearEngine(self.problem, self.chosen)

    def _design(self, groups: list[int]) -> np.ndarray:
        if wanted := [group for group in groups if group not in self.standardised]:
            columns = np.ascontiguousarray(self.problem.matrix[:, self.problem.columns_of(wanted)].T)
            columns -= columns.mean(axis=1, keepdims=True)
            columns /= np.maximum(np.sqrt(np.mean(columns**2, axis=1, keepdims=True)), 1e-300)
            self.standardised |= dict(
                zip(wanted, np.split(columns.astype(np.float32), np.cumsum(self.problem.sizes[wanted])[:-1]))
            )
        return np.concatenate(
            [np.ones((1, self.classes.shape[1]), np.float32), *(self.standardised[group] for group in groups)]
        )

    def _after(self, group: int) -> list[int]:
        return [other for other in self.chosen if other != group] if group in self.chosen else [*self.chosen, group]

    def _places(self, group: int) -> np.ndarray:
        """A mask over the flattened weights, for a chosen group."""
        return np.tile(
            np.append(False, np.repeat(np.array(self.chosen) == group, self.problem.sizes[self.chosen])),
            len(self.classes),
        )

    def _refit(self, group: int) -> LogisticFit:
        if group not in self.tried:
            design, weights = self._design(self._after(group)), self.fit.weights
            if group in self.chosen:
                kept = ~self._places(group)
                start, hessian = weights.ravel()[kept].reshape(len(weights), -1), self.fit.hessian[kept][:, kept]
            else:
                start, hessian = np.pad(weights, ((0, 0), (0, len(design) - weights.shape[1]))), None
            self.tried[group] = fit_logistic(design, self.classes, self.ridge, start, hessian)
        return self.tried[group]

    def _loss_of(self, groups: list[int], fit: LogisticFit) -> float:
        if not self.cross_validate:
            return fit.deviance
        design, deviance = self._design(groups), 0.0
        for fold in range(FOLDS):
            test = self.problem.folds == fold
            trained = fit_logistic(
                design[:, ~test], self.classes[:, ~test], 1.0, fit.weights, fit.hessian * (1 - 1 / FOLDS)
            )
            deviance += likelihood(trained.weights, design[:, test], self.classes[:, test])[0]
        return deviance / design.shape[1] / 2

    def loss(self) -> float:
        return self._loss_of(self.chosen, self.fit)

    def loss_of(self, groups: list[int]) -> float:
        return self._loss_of(groups, fit_logistic(self._design(groups), self.classes, self.ridge))

    def _score_tests(self, groups: list[int]) -> np.ndarray:
        """Score statistics: the estimated fall in deviance from adding each group, were all rows of equal weight."""
        linear, residuals = self.linear, self.fit.residuals.astype(float)
        slopes = (residuals @ self.problem.matrix - np.outer(residuals.sum(axis=1), linear.means)) / linear.norms[
            : linear.width
        ]
        spread = logistic_hessian(self.design[:1], self.classes - self.fit.residuals) / residuals.shape[1]
        slopes = np.linalg.solve(np.linalg.cholesky(spread + 1e-9 * np.eye(len(spread))), slopes)
        firsts = linear.first_columns[groups]
        gains = (slopes[:, firsts] ** 2).sum(axis=0) / np.maximum(linear.swept[0, firsts, firsts], 1e-6)
        for place in np.flatnonzero(self.problem.sizes[groups] > 1):
            block = self.problem.groups[groups[place]]
            unexplained = linear.swept[0][np.ix_(block, block)] + 1e-6 * np.eye(len(block))
            gains[place] = (slopes[:, block].T * np.linalg.solve(unexplained, slopes[:, block].T)).sum()
        return gains

    def wald_tests(self, groups: list[int]) -> np.ndarray:
        """Wald statistics: the estimated rise in deviance from removing each group."""
        hessian = logistic_hessian(self.design, self.classes - self.fit.residuals)
        covariance = np.linalg.inv(hessian + np.diag(self.ridge + 1e-6 * hessian.diagonal()))
        weights, masks = self.fit.weights.ravel(), [self._places(group) for group in groups]
        return np.array(
            [weights[mask] @ np.linalg.solve(covariance[np.ix_(mask, mask)], weights[mask]) for mask in masks]
        )

    def losses_after(self, groups: list[int], adding: bool) -> np.ndarray:
        gains = self._score_tests(groups) if adding else -self.wald_tests(groups)
        penalised_gains = gains - np.log(self.classes.shape[1]) * len(self.classes) * (
            self.problem.sizes[groups] - 1
        ) * (1 if adding else -1)
        best = np.argsort(-penalised_gains, kind="stable")[:REFITS]
        if adding and not self.cross_validate:
            best = best[:1] if gains[best[0]] > CLEAR_GAIN else best[gains[best] >= RIVAL_SHARE * gains[best[0]]]
        losses = np.full(len(groups), np.inf)
        losses[best] = [self._loss_of(self._after(groups[place]), self._refit(groups[place])) for place in best]
        return losses

    def move(self, group: int) -> None:
        self.fit, self.chosen, self.tried = self._refit(group), self._after(group), {}
        self.design = self._design(self.chosen)
        if "linear" in vars(self):
            self.linear.move(group)

    def importance(self) -> np.ndarray:
        weights = self.fit.weights[:, 1:]
        if len(weights) > 1:
            weights = np.vstack([np.zeros(weights.shape[1]), weights])
            weights -= weights.mean(axis=0)  # so that no class is special
        return np.sqrt(np.bincount(self.problem.group_of(self.chosen), (weights**2).sum(axis=0)))
