"""A linear model of the target's logarithm, for amounts whose causes multiply."""

from dataclasses import dataclass, replace

import numpy as np

from . import linear
from .lesson import Lesson, Model, Trained, tune


@dataclass(frozen=True, eq=False)
class Exponentiated(Model):
    """`factor` turns the median that a logarithm predicts into the mean. `top` stops it from running away."""

    model: Model
    shift: float
    factor: float
    top: float

    def estimate(self, matrix: np.ndarray) -> np.ndarray:
        return self.factor * np.exp(np.minimum(self.model.estimate(matrix), self.top)) - self.shift


def has_long_tail(lesson: Lesson) -> bool:
    offsets = lesson.target - lesson.target.mean()
    return not lesson.n_classes and lesson.target.min() >= 0 and np.mean(offsets**3) > 1.5 * offsets.std() ** 3


def learn(lesson: Lesson, penalty: float) -> Exponentiated:
    shift = 0.0 if lesson.target.min() > 0 else 0.1 * float(lesson.target.mean()) or 1.0
    logs = np.log(lesson.target + shift)
    model, top = linear.learn(replace(lesson, target=logs), penalty), float(logs.max()) + 0.5
    medians = Exponentiated(model, 0.0, 1.0, top).estimate(lesson.matrix)
    return Exponentiated(model, shift, float((lesson.target.mean() + shift) / medians.mean()), top)


def fit(lesson: Lesson) -> Trained:
    return tune("logarithmic linear", lesson, learn, [{"penalty": value} for value in linear.PENALTIES])
