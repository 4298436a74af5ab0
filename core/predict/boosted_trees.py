"""Gradient-boosted trees, grown by scikit-learn and stored as plain arrays.

Each fold's model stops early on its held-out rows, and the result is their average.
"""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from ..errors import InputError
from ..numeric.forest import Forest, Tree, build_forest
from ..numeric.logistic import softmax
from ..splitting import systematic_holdout
from .blending import Blend
from .method import PredictionModel, TrainingSet, TunedModel

SMALL, LARGE = 2000, 100_000
THREADED_CELLS = 200_000


@dataclass(frozen=True, eq=False)
class BoostedTrees(PredictionModel):
    """A fitted gradient-boosting model.

    `ranks[j]` maps the categories of feature `j` to numbers. The forest's outputs are those of `classes`.
    """

    ranks: dict[str, np.ndarray]
    forest: Forest
    baseline: np.ndarray
    classes: np.ndarray
    n_classes: int
    exponential: bool = False

    def estimate(self, matrix: np.ndarray) -> np.ndarray:
        raw = self.forest.total(_ranked(matrix, self.ranks)) + self.baseline
        if not self.n_classes:
            return np.exp(raw) if self.exponential else raw
        probabilities = np.zeros((len(matrix), self.n_classes))
        probabilities[:, self.classes] = softmax(np.hstack([np.zeros_like(raw), raw]) if raw.shape[1] == 1 else raw)
        return probabilities


def _ranked(matrix: np.ndarray, ranks: dict[str, np.ndarray]) -> np.ndarray:
    matrix = matrix.copy(order="F") if ranks else matrix
    for index, rank in ranks.items():
        column = matrix[:, int(index)]
        known = ~np.isnan(column)
        column[known] = rank[column[known].astype(int)]
    return matrix


def _rank_categories(dataset: TrainingSet) -> dict[str, np.ndarray]:
    """Order each column's categories by their mean target, shrunk, so that one cut can part the high from the low."""
    target = dataset.target == np.bincount(dataset.target.astype(int)).argmax() if dataset.n_classes else dataset.target
    ranks = {}
    for index, feature in enumerate(dataset.encoder.features):
        if feature.kind == "text":
            known = ~np.isnan(dataset.matrix[:, index])
            codes, size = dataset.matrix[known, index].astype(int), len(feature.labels) + 1
            means = np.bincount(codes, target[known] - target.mean(), size) / (np.bincount(codes, minlength=size) + 20)
            ranks[str(index)] = np.argsort(np.argsort(means, kind="stable")).astype(float)
    return ranks


def learn(
    dataset: TrainingSet, validation: TrainingSet, leaves: float, rate: float, exponential: bool
) -> PredictionModel:
    """Fit one model that stops early on `validation`, and convert it to plain arrays."""
    from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
    from threadpoolctl import ThreadpoolController

    from .linear import learn as learn_linear

    rows, width = dataset.matrix.shape
    if not width or np.ptp(dataset.target) == 0 or rows < 10:
        return learn_linear(dataset, 1e6)
    settings: dict[str, Any] = {
        "learning_rate": rate,
        "max_iter": 100 if rows > LARGE and rate > 0.15 else 400,
        "max_leaf_nodes": max(2, int(leaves)),
        "min_samples_leaf": int(np.clip(rows // 40, 3, 20)),
        "l2_regularization": 1.0,
        "max_features": 1.0 if rows > LARGE or width < 4 else 0.5,
        "early_stopping": True,
        "n_iter_no_change": 5 if rows > LARGE else 15,
        "tol": 1e-4 * (0.5 if dataset.n_classes else 0 if exponential else float(dataset.target.var()) / 10),
        "random_state": dataset.seed,
    }
    loss = "poisson" if exponential else "squared_error"
    model: Any = (
        HistGradientBoostingClassifier(**settings)
        if dataset.n_classes
        else HistGradientBoostingRegressor(loss=loss, **settings)
    )
    classes = np.flatnonzero(np.bincount(dataset.target.astype(int))) if dataset.n_classes else np.empty(0, int)
    known = (
        np.flatnonzero(np.isin(validation.target, classes)) if dataset.n_classes else np.arange(len(validation.target))
    )
    validation, ranks = validation.rows(known) if len(known) else dataset, _rank_categories(dataset)
    matrix, check = (_ranked(part.matrix, ranks) for part in (dataset, validation))
    if (empty := np.isnan(matrix[0]) & np.isnan(matrix[-1])).any() and (empty := np.isnan(matrix).all(axis=0)).any():
        matrix = np.where(empty, 0, matrix)
    # On a small table, threads cost more than they give, and far more when another process wants the core.
    with ThreadpoolController().select(user_api="openmp").limit(limits=1 if matrix.size < THREADED_CELLS else None):
        model.fit(matrix, dataset.target, X_val=check, y_val=validation.target)
        rounds = model._predictors[: max(1, int(np.argmax(model.validation_score_)))]
        del model._predictors[len(rounds) :]
        expected = model.predict_proba(check[:200]) if dataset.n_classes else model.predict(check[:200])[:, None]
    trees = [_tree(predictor.nodes, output) for predictors in rounds for output, predictor in enumerate(predictors)]
    frozen = BoostedTrees(
        ranks, build_forest(trees, width), np.ravel(model._baseline_prediction), classes, dataset.n_classes, exponential
    )
    found = frozen.estimate(validation.matrix[:200])
    if not np.allclose(found[:, classes] if dataset.n_classes else found, expected, rtol=1e-6, atol=1e-9):
        raise RuntimeError(
            "This version of scikit-learn lays out its boosted trees in a way that sluicegate does not know."
        )
    return frozen


def _tree(nodes: np.ndarray, output: int) -> Tree:
    left = np.where(nodes["is_leaf"], -1, nodes["left"].astype(int))
    return Tree(
        nodes["feature_idx"],
        nodes["num_threshold"],
        left,
        nodes["right"].astype(int),
        nodes["missing_go_to_left"] == 0,
        nodes["value"],
        output,
    )


def learn_with_own_validation(dataset: TrainingSet, **settings: Any) -> PredictionModel:
    """As `learn`, but stops early on a seventh of the training rows."""
    validation = systematic_holdout(len(dataset.target), 7)
    return learn(dataset.rows(np.flatnonzero(~validation)), dataset.rows(np.flatnonzero(validation)), **settings)


def fit(
    dataset: TrainingSet, leaves: float | None = None, rate: float | None = None, exponential: bool = False
) -> TunedModel:
    """Fit a model for each fold, and average them.

    `exponential` fits the logarithm of the mean, which suits counts and amounts with a long tail.
    """
    rows, exponential = len(dataset.target), bool(exponential)
    if exponential and (dataset.n_classes or dataset.target.min() < 0):
        raise InputError("The setting exponential is for a target of numbers from zero up.")
    settings = {"leaves": leaves or (12 if rows < SMALL else 31), "rate": rate or (0.2 if rows > LARGE else 0.1)}
    models = [
        learn(dataset.rows(train), dataset.rows(held), exponential=exponential, **settings)
        for train, held in dataset.splits
    ]
    model = Blend(tuple(models), np.full(len(models), 1 / len(models)))
    name = "exponential " * exponential + "boosted_trees"
    return TunedModel(
        name, model, dataset.held_out(models), settings, partial(learn_with_own_validation, exponential=exponential)
    )
