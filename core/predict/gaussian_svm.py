"""A support vector machine with the kernel exp(-|x - x'|² / 2 sigma²), on standardised features."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..numeric.logistic import softmax
from ..tables.dense import Dense, learn_dense
from . import linear
from .blending import calibrated_loss
from .method import PredictionModel, TrainingSet, TunedModel, tune
from .svm_margins import SHARPNESS, is_trivial, present_classes, verify

MAX_TUNING_ROWS, MAX_ROWS, MAX_LABELS = 1500, 8000, 30
CELLS_AT_ONCE = 1 << 21


def kernel(left: np.ndarray, right: np.ndarray, sigma: float) -> np.ndarray:
    """The Gaussian (RBF) kernel between each row of `left` and each of `right`."""
    exponents = left @ right.T
    exponents -= (left**2).sum(axis=1)[:, None] / 2
    exponents -= (right**2).sum(axis=1) / 2
    return np.exp(np.minimum(exponents, 0, out=exponents) / sigma**2, out=exponents)


@dataclass(frozen=True, eq=False)
class KernelMachine(PredictionModel):
    """A fitted kernel SVM: its support vectors, and their dual weights for each output."""

    dense: Dense
    supports: np.ndarray
    sigma: float
    weights: np.ndarray
    intercepts: np.ndarray

    def estimate(self, matrix: np.ndarray) -> np.ndarray:
        parts = np.array_split(matrix, len(matrix) * len(self.supports) // CELLS_AT_ONCE + 1)
        similarities = (kernel(self.dense.transform(part), self.supports, self.sigma) for part in parts)
        margins = np.vstack([part @ self.weights for part in similarities]) + self.intercepts
        return margins if margins.shape[1] == 1 else softmax(margins)


def _dense(dataset: TrainingSet) -> Dense:
    return learn_dense(dataset.matrix, dataset.encoder, max_labels=MAX_LABELS, for_weights=False)


def learn(dataset: TrainingSet, C: float, sigma: float) -> PredictionModel:
    """Fit an SVR, or one SVC for each class against the rest, on at most MAX_ROWS rows."""
    from sklearn.svm import SVC, SVR

    dataset = dataset.sample(MAX_ROWS)
    if is_trivial(dataset, dense := _dense(dataset)):
        return linear.learn(dataset, 1e6)
    features, target = dense.transform(dataset.matrix), dataset.target
    # A kernel matrix made here is faster, and for many rows too large.
    kind, inputs = (
        ("rbf", features) if len(target) > 2 * MAX_TUNING_ROWS else ("precomputed", kernel(features, features, sigma))
    )
    weights = np.zeros((len(target), dataset.n_classes or 1))
    places, intercepts = (
        present_classes(dataset) if dataset.n_classes else (np.zeros(1, int), np.array([target.mean()]))
    )
    scale = SHARPNESS if dataset.n_classes else target.std()
    for place in places:
        model: Any = (SVC if dataset.n_classes else SVR)(kernel=kind, C=C, gamma=0.5 / sigma**2)  # pyright: ignore[reportArgumentType]
        model.fit(inputs, target == place if dataset.n_classes else (target - target.mean()) / scale)
        similarities = kernel(features[:50], features[model.support_], sigma)
        verify(similarities @ model.dual_coef_[0] + model.intercept_, model, inputs[:50])
        weights[model.support_, place] = scale * model.dual_coef_[0]
        intercepts[place] += scale * model.intercept_[0]
    used = weights.any(axis=1)
    return KernelMachine(dense, features[used], sigma, weights[used], intercepts)


def fit(dataset: TrainingSet, C: float | None = None, sigma: float | None = None) -> TunedModel:
    """Tune sigma from wide to narrow, and then C, unless they are given."""
    sample = dataset.sample(MAX_TUNING_ROWS)
    spread = float(np.sqrt(_dense(sample).transform(sample.matrix).var(axis=0).sum() / 2)) or 1.0
    if sigma is None:
        grid = [{"C": C or 2.0, "sigma": spread * factor} for factor in (2, 1, 0.5, 0.25, 0.12)]
        quick = (
            replace(sample, folds=np.where(sample.folds < 2, sample.folds, -1)) if len(sample.target) > 500 else sample
        )
        sigma = tune("", quick, learn, grid, patience=1, loss_function=calibrated_loss).settings["sigma"]
    grid = [{"C": value, "sigma": sigma} for value in ((0.5, 2.0, 10.0, 50.0) if C is None else [C])]
    trained = tune("gaussian_svm", dataset, learn, grid, MAX_TUNING_ROWS, patience=1, loss_function=calibrated_loss)
    rows = len(dataset.target)
    notes = (f"The machine learned from a sample of {MAX_ROWS:,} of the {rows:,} rows.",) if rows > MAX_ROWS else ()
    return replace(trained, notes=notes)
