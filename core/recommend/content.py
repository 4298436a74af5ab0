"""A ridge regression for each user on the items' features. It serves items that nobody has rated.

The regressions are pooled: each is drawn toward what users with the same features show, or else toward all users'.
"""

from dataclasses import replace

import numpy as np

from ..errors import InputError
from .factors import Factors, assemble
from .interactions import Interactions
from .method import RecommenderFit, RecommenderInput

PENALTY, USERS_AT_ONCE = 6.0, 5000


def _ridge(features: np.ndarray, targets: np.ndarray, weights: np.ndarray, penalty: float) -> np.ndarray:
    weighted = features.T * weights
    return np.linalg.solve(weighted @ features + penalty * np.eye(features.shape[1]), weighted @ targets)


def prior_means(user_features: np.ndarray | None, vectors: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The prior mean of each user's vector: a regression on user features, or else the overall mean."""
    features = (
        np.ones((len(vectors), 1)) if user_features is None else np.column_stack([np.ones(len(vectors)), user_features])
    )
    return features @ _ridge(features, vectors, weights, 3.0)


def rank_by_features(setup: RecommenderInput) -> Factors:
    """Fit a ranker: each user's items, as ones among zeros over the whole catalogue, regressed on item features."""
    data, features = setup.data, setup.item_features - setup.item_features.mean(axis=0)
    precision = features.T.astype(float) @ features
    precision += (0.5 * np.trace(precision) / len(precision) + 1e-6) * np.eye(len(precision))
    counts = np.diff(data.starts)[:, None]
    profiles = np.linalg.solve(precision, (data.matrix(data.strength) @ features).T).T
    expected = prior_means(setup.user_features, profiles / np.maximum(counts, 1), counts[:, 0] / (counts[:, 0] + 3))
    return replace(assemble(profiles + 3 * expected, features, np.zeros(len(features)), precision), confidence=1e-6)


def _solve_users(data: Interactions, features: np.ndarray, targets: np.ndarray) -> np.ndarray:
    width, solved = features.shape[1], []
    rows, columns = np.triu_indices(width)
    products, rated = features[:, rows] * features[:, columns], data.matrix(np.ones(len(targets), np.float32))
    right_sides = np.asarray(data.matrix(targets) @ features)
    for start in range(0, data.shape[0], USERS_AT_ONCE):
        part = slice(start, start + USERS_AT_ONCE)
        grams = np.empty((len(right_sides[part]), width, width))
        grams[:, rows, columns] = grams[:, columns, rows] = rated[part] @ products
        solved.append(np.linalg.solve(grams + PENALTY * np.eye(width), right_sides[part][:, :, None])[:, :, 0])
    return np.vstack(solved)


def rate_by_features(setup: RecommenderInput) -> Factors:
    """Fit a rating model: item offsets, plus each user's ridge regression on item features."""
    data, mean = setup.data, float(setup.data.value.mean(dtype=float))
    features = np.column_stack([np.ones(data.shape[1]), setup.item_features]).astype(np.float32)
    counts = np.bincount(data.item, minlength=len(features))
    sums = np.bincount(data.item, data.value - mean, len(features))
    # An item's own ratings count as far as there are any. What its features predict fills in the rest.
    predicted = features @ _ridge(features, sums / np.maximum(counts, 1), counts / (counts + 5), PENALTY)
    offsets = mean + (sums + 5 * predicted) / (counts + 5)
    targets = data.value - offsets[data.item]
    rated = np.diff(data.starts)
    expected = prior_means(setup.user_features, _solve_users(data, features, targets), rated / (rated + 10))
    for part in np.array_split(np.arange(len(targets)), len(targets) // 200_000 + 1):
        targets[part] -= np.einsum("ij,ij->i", expected[data.user[part]], features[data.item[part]])
    return assemble(
        expected + _solve_users(data, features, targets), features[:, 1:], offsets, PENALTY, mean, biased=True
    )


def fit(setup: RecommenderInput) -> RecommenderFit:
    if setup.item_features is None:
        raise InputError(
            "The method content needs a table of items with features, such as genres. Give one with --items."
        )
    ranker = rank_by_features(setup)
    return RecommenderFit("content", ranker, rate_by_features(setup) if setup.data.scale else ranker)
