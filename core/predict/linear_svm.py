"""A linear support vector machine, with a squared hinge or a squared insensitive loss. A larger `C` fits closer."""

from typing import Any

import numpy as np

from ..shared import no_warnings
from . import linear
from .blending import calibrated_loss
from .lesson import Lesson, Trained, tune
from .margins import SHARPNESS, is_trivial, present_classes, verify

MAX_ROWS = 200_000


def learn(lesson: Lesson, C: float) -> linear.Linear:
    from sklearn.svm import LinearSVC, LinearSVR

    lesson = lesson.sample(MAX_ROWS)
    dense = linear.dense_for(lesson)
    if is_trivial(lesson, dense):
        return linear.learn(lesson, 1e6)
    features, mean, spread = dense.transform(lesson.matrix), lesson.target.mean(), lesson.target.std()
    common: dict[str, Any] = {"C": C, "dual": False, "random_state": lesson.seed}
    model: Any = (
        LinearSVC(**common)
        if lesson.n_classes
        else LinearSVR(epsilon=0.1, loss="squared_epsilon_insensitive", **common)
    )
    with no_warnings:  # an unconverged setting just loses on validation
        model.fit(features, lesson.target if lesson.n_classes else (lesson.target - mean) / spread)
    own, offsets = np.atleast_2d(model.coef_).T, model.intercept_
    verify(features[:50] @ own + offsets, model, features[:50])
    if not lesson.n_classes:
        return linear.Linear(dense, np.empty((0, 2), int), spread * own, mean + spread * offsets)
    places, intercepts = present_classes(lesson)
    weights = np.zeros((len(own), lesson.n_classes))
    weights[:, places], intercepts[places] = SHARPNESS * own, SHARPNESS * offsets
    return linear.Linear(dense, np.empty((0, 2), int), weights, intercepts)


def fit(lesson: Lesson, C: float | None = None) -> Trained:
    grid = [{"C": value} for value in ((0.001, 0.01, 0.1, 1.0, 10.0) if C is None else [C])]
    return tune("linear_svm", lesson, learn, grid, judge=calibrated_loss)
