"""Logistic regression for two or more classes, by Newton's method."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.linalg import LinAlgError, cho_factor, cho_solve

MAX_STEPS = 100


@dataclass(frozen=True)
class LogisticFit:
    """A fitted logistic regression.

    `weights[c, j]` is for class `c + 1` against class 0. The Hessian is over the weights, class by class.
    """

    weights: np.ndarray
    deviance: float
    hessian: np.ndarray
    residuals: np.ndarray


def softmax(margins: np.ndarray) -> np.ndarray:
    """Probabilities from a margin for each class, along the last axis."""
    odds = np.exp(margins - margins.max(axis=-1, keepdims=True))
    return odds / odds.sum(axis=-1, keepdims=True)


def likelihood(weights: np.ndarray, columns: np.ndarray, classes: np.ndarray) -> tuple[float, np.ndarray]:
    """The deviance, and the probability of each class but the first."""
    margins = weights.astype(columns.dtype) @ columns
    top = np.maximum(margins.max(axis=0), 0)
    odds = np.exp(margins - top)
    total = odds.sum(axis=0) + np.exp(-top)
    return 2 * float((np.log(total) + top - (margins * classes).sum(axis=0)).sum(dtype=float)), odds / total


def logistic_hessian(columns: np.ndarray, probabilities: np.ndarray) -> np.ndarray:
    """The Hessian of the negative log-likelihood over the flattened weights."""
    count, width = len(probabilities), len(columns)
    hessian = np.empty((count, width, count, width))
    for a in range(count):
        for b in range(a + 1):
            scaled = columns * np.sqrt(probabilities[a] * (1 - probabilities[a] if a == b else probabilities[b]))
            hessian[a, :, b] = hessian[b, :, a] = scaled @ scaled.T * (1 if a == b else -1)
    return hessian.reshape(count * width, -1)


def fit_logistic(
    columns: np.ndarray,
    classes: np.ndarray,
    ridge: float,
    start: np.ndarray | None = None,
    hessian: np.ndarray | None = None,
    tolerance: float = 1e-3,
) -> LogisticFit:
    """Minimise the deviance plus `ridge` times the squared weights.

    `columns` has a row for each feature, the first all ones. `classes` has a 0/1 row for each class but the first.
    A `hessian` from a nearby fit is used for as long as it gives fast progress, which saves most of the work.
    """
    weights = np.zeros((len(classes), len(columns))) if start is None else start
    penalty = np.full(weights.shape, ridge)
    penalty[:, 0] = 1e-8
    deviance, probabilities = likelihood(weights, columns, classes)
    factor, last_decrement = None, np.inf
    for _ in range(MAX_STEPS):
        gradient = ((classes - probabilities) @ columns.T - penalty * weights).ravel()
        hessian = logistic_hessian(columns, probabilities) if hessian is None else hessian
        factor = factor or _factorise(hessian + np.diag(penalty.ravel()))
        step = cho_solve(factor, gradient, check_finite=False)
        decrement = float(step @ gradient)
        if decrement < tolerance:
            break
        if decrement > 0.1 * last_decrement:
            hessian, factor, last_decrement = None, None, np.inf
            continue
        last_decrement, loss = decrement, deviance + (penalty * weights**2).sum()
        for length in 0.5 ** np.arange(12):
            moved = weights + length * step.reshape(weights.shape)
            new_deviance, new_probabilities = likelihood(moved, columns, classes)
            if new_deviance + (penalty * moved**2).sum() <= loss + 1e-7 * abs(loss):
                weights, deviance, probabilities = moved, new_deviance, new_probabilities
                break
        else:
            break
    return LogisticFit(
        weights,
        deviance,
        logistic_hessian(columns, probabilities) if hessian is None else hessian,
        classes - probabilities,
    )


def _factorise(matrix: np.ndarray) -> tuple[np.ndarray, Any]:
    """Rounding in float32 sums can leave collinear columns short of positive definite, the more so the fewer rows are
    in doubt. Damping shortens the steps, and does not move the optimum.
    """
    for damping in (1e-5, 1e-3, 1e-1):
        with suppress(LinAlgError):
            return cho_factor(matrix + damping * np.diag(matrix.diagonal()), check_finite=False)
    return cho_factor(np.diag(matrix.diagonal()), check_finite=False)
