"""Ridge regression, or logistic regression for classes. `penalty` is lambda, on standardised features."""

from dataclasses import dataclass
from functools import reduce

import numpy as np

from ..numeric.logistic import fit_logistic, softmax
from ..numeric.shared_settings import no_warnings
from ..tables.dense import Dense, learn_dense
from .method import PredictionModel, TrainingSet, TunedModel, tune

PENALTIES = (1000.0, 100.0, 30.0, 10.0, 3.0, 1.0, 0.1, 0.001)
MAX_LABELS = 100
MAX_NEWTON_WEIGHTS = 600
ROWS_AT_ONCE = 50_000


@dataclass(frozen=True, eq=False)
class LinearModel(PredictionModel):
    """A fitted linear or logistic model.

    Each row of `pairs` lists features whose product is a feature too; -1 fills a shorter row.
    """

    dense: Dense
    pairs: np.ndarray
    weights: np.ndarray
    intercepts: np.ndarray

    def estimate(self, matrix: np.ndarray) -> np.ndarray:
        parts = np.array_split(matrix, len(matrix) // ROWS_AT_ONCE + 1)
        margins = np.vstack([expand(self.dense, self.pairs, part) @ self.weights + self.intercepts for part in parts])
        return margins if margins.shape[1] == 1 else softmax(margins)


def expand(dense: Dense, pairs: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    """The dense features, followed by the products that `pairs` lists."""
    features = dense.transform(matrix)
    if not len(pairs):
        return features
    # Far outside the training rows, a product would grow without bound.
    bounded = np.asfortranarray(np.column_stack([np.clip(features, -6, 6), np.ones(len(features))]))
    expanded = np.empty((len(features), features.shape[1] + len(pairs)), order="F")
    expanded[:, : features.shape[1]] = features
    for place, factors in enumerate(pairs.tolist(), features.shape[1]):
        expanded[:, place] = reduce(np.multiply, (bounded[:, factor] for factor in factors))
    return expanded


def dense_for(dataset: TrainingSet) -> Dense:
    """Learn the standardised, one-hot encoding that the linear models use."""
    return learn_dense(dataset.matrix, dataset.encoder, max_labels=MAX_LABELS, for_weights=True)


def learn(
    dataset: TrainingSet, penalty: float, pairs: np.ndarray | None = None, dense: Dense | None = None
) -> LinearModel:
    """Fit a ridge or logistic regression with one penalty."""
    penalty = max(penalty, 1e-8)
    dense, pairs = dense or dense_for(dataset), np.empty((0, 2), int) if pairs is None else pairs
    features = expand(dense, pairs, dataset.matrix)
    means = features.mean(axis=0)
    features -= means
    weights, intercepts = (_logistic if dataset.n_classes else _ridge)(features, dataset, penalty)
    return LinearModel(dense, pairs, weights, intercepts - means @ weights)


def _ridge(features: np.ndarray, dataset: TrainingSet, penalty: float) -> tuple[np.ndarray, np.ndarray]:
    mean, (rows, width) = dataset.target.mean(), features.shape
    if width > rows:
        weights = features.T @ np.linalg.solve(features @ features.T + penalty * np.eye(rows), dataset.target - mean)
    else:
        weights = np.linalg.solve(features.T @ features + penalty * np.eye(width), features.T @ (dataset.target - mean))
    return weights[:, None], np.array([mean])


def _logistic(features: np.ndarray, dataset: TrainingSet, penalty: float) -> tuple[np.ndarray, np.ndarray]:
    present = np.flatnonzero(np.bincount(dataset.target.astype(int)))
    weights = np.zeros((features.shape[1], dataset.n_classes))
    intercepts = np.full(dataset.n_classes, -np.log(2.0 * len(features)))
    intercepts[present] = 0
    if len(present) == 2 and features.shape[1] <= MAX_NEWTON_WEIGHTS:
        columns = np.ones((features.shape[1] + 1, len(features)), np.float32)
        columns[1:] = features.T
        fitted = fit_logistic(columns, (dataset.target == present[1])[None].astype(np.float32), penalty).weights[0]
        intercepts[present[1]], weights[:, present[1]] = fitted[0], fitted[1:]
    elif len(present) > 1 and features.shape[1]:
        from sklearn.linear_model import LogisticRegression

        with no_warnings:  # an unconverged setting just loses on validation
            model = LogisticRegression(alpha=penalty, max_iter=200).fit(features, dataset.target)
        columns = present[-len(model.coef_) :]
        intercepts[columns], weights[:, columns] = model.intercept_, model.coef_.T
    elif len(present) > 1:
        intercepts[present] = np.log(np.bincount(dataset.target.astype(int))[present] / len(features))
    return weights, intercepts


def fit(dataset: TrainingSet, penalty: float | None = None) -> TunedModel:
    grid = [{"penalty": value} for value in (PENALTIES if penalty is None else [penalty])]
    return tune("logistic" if dataset.n_classes else "linear", dataset, learn, grid)
