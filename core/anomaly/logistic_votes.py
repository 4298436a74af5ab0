"""Logistic regressions on labelled anomalies. With few of those, they order the rows that no tree votes for."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import expit

from ..numeric.shared_settings import no_warnings
from ..outliers.method import Scorer

# The ridge penalty is strong, as a handful of anomalies can always be separated.
PENALTY = 10.0


@dataclass(frozen=True, eq=False)
class LogisticVotes(Scorer):
    """Scores the mean probability of several regressions, one in each column of `weights`.

    A far value counts by its logarithm, and the two classes weigh the same.
    """

    weights: np.ndarray
    intercepts: np.ndarray

    def each(self, points: np.ndarray) -> np.ndarray:
        """The probabilities, with a column for each regression."""
        return expit(np.arcsinh(points) @ self.weights + self.intercepts)

    def score(self, points: np.ndarray) -> np.ndarray:
        return self.each(points).mean(axis=1)


def fit_logistic_votes(points: np.ndarray, truth: np.ndarray, folds: np.ndarray) -> tuple[LogisticVotes, np.ndarray]:
    """Fit a regression for each fold. Returns them together, and each row's out-of-fold score."""
    from sklearn.linear_model import LogisticRegression

    softened, (names, places) = np.arcsinh(points), np.unique(folds, return_inverse=True)
    weights, intercepts = np.zeros((points.shape[1], len(names))), np.zeros(len(names))
    for place in range(len(names)):
        known = places != place
        # A fold that holds a whole class leaves nothing to learn, and its regression says one half throughout.
        if truth[known].any() and not truth[known].all():
            model: Any = LogisticRegression(alpha=PENALTY, class_weight="balanced")
            with no_warnings:  # a fit that stops short of convergence ranks as well
                model.fit(softened[known], truth[known])
            weights[:, place], intercepts[place] = model.coef_[0], model.intercept_[0]
    votes = LogisticVotes(weights, intercepts)
    return votes, votes.each(points)[np.arange(len(points)), places]
