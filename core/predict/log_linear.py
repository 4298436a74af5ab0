"""A linear model of the target's logarithm, for amounts whose causes multiply."""

from dataclasses import dataclass, replace

import numpy as np

from . import linear
from .method import PredictionModel, TrainingSet, TunedModel, tune


@dataclass(frozen=True, eq=False)
class LogLinear(PredictionModel):
    """A model of `log(target + shift)`.

    `factor` turns the median that it predicts into the mean, and `top` caps the predicted logarithm.
    """

    model: PredictionModel
    shift: float
    factor: float
    top: float

    def estimate(self, matrix: np.ndarray) -> np.ndarray:
        return self.factor * np.exp(np.minimum(self.model.estimate(matrix), self.top)) - self.shift


def has_long_tail(dataset: TrainingSet) -> bool:
    """Whether the target is a non-negative number with a skewness above 1.5."""
    offsets = dataset.target - dataset.target.mean()
    return bool(not dataset.n_classes and dataset.target.min() >= 0 and np.mean(offsets**3) > 1.5 * offsets.std() ** 3)


def learn(dataset: TrainingSet, penalty: float) -> LogLinear:
    shift = 0.0 if dataset.target.min() > 0 else 0.1 * float(dataset.target.mean()) or 1.0
    logs = np.log(dataset.target + shift)
    model, top = linear.learn(replace(dataset, target=logs), penalty), float(logs.max()) + 0.5
    medians = LogLinear(model, 0.0, 1.0, top).estimate(dataset.matrix)
    return LogLinear(model, shift, float((dataset.target.mean() + shift) / medians.mean()), top)


def fit(dataset: TrainingSet) -> TunedModel:
    return tune("logarithmic linear", dataset, learn, [{"penalty": value} for value in linear.PENALTIES])
