"""A linear support vector machine, with a squared hinge or a squared insensitive loss. A larger `C` fits closer."""

from typing import Any

import numpy as np

from ..numeric.shared_settings import no_warnings
from . import linear
from .blending import calibrated_loss
from .method import TrainingSet, TunedModel, tune
from .svm_margins import SHARPNESS, is_trivial, present_classes, verify

MAX_ROWS = 200_000


def learn(dataset: TrainingSet, C: float) -> linear.LinearModel:
    """Fit a linear SVM with one `C`, on at most MAX_ROWS rows."""
    from sklearn.svm import LinearSVC, LinearSVR

    dataset = dataset.sample(MAX_ROWS)
    dense = linear.dense_for(dataset)
    if is_trivial(dataset, dense):
        return linear.learn(dataset, 1e6)
    features, mean, spread = dense.transform(dataset.matrix), dataset.target.mean(), dataset.target.std()
    common: dict[str, Any] = {"C": C, "dual": False, "random_state": dataset.seed}
    model: Any = (
        LinearSVC(**common)
        if dataset.n_classes
        else LinearSVR(epsilon=0.1, loss="squared_epsilon_insensitive", **common)
    )
    with no_warnings:  # an unconverged setting just loses on validation
        model.fit(features, dataset.target if dataset.n_classes else (dataset.target - mean) / spread)
    own, offsets = np.atleast_2d(model.coef_).T, model.intercept_
    verify(features[:50] @ own + offsets, model, features[:50])
    if not dataset.n_classes:
        return linear.LinearModel(dense, np.empty((0, 2), int), spread * own, mean + spread * offsets)
    places, intercepts = present_classes(dataset)
    weights = np.zeros((len(own), dataset.n_classes))
    weights[:, places], intercepts[places] = SHARPNESS * own, SHARPNESS * offsets
    return linear.LinearModel(dense, np.empty((0, 2), int), weights, intercepts)


def fit(dataset: TrainingSet, C: float | None = None) -> TunedModel:
    grid = [{"C": value} for value in ((0.001, 0.01, 0.1, 1.0, 10.0) if C is None else [C])]
    return tune("linear_svm", dataset, learn, grid, loss_function=calibrated_loss)
