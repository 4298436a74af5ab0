"""A linear or logistic model that also has the features' powers and products, up to `degree`."""

from itertools import combinations_with_replacement
from math import comb

import numpy as np

from ..errors import InputError
from . import linear
from .method import TrainingSet, TunedModel, tune

MAX_TERMS, MAX_DEGREE = 230, 12
MAX_TUNING_ROWS, MAX_ROWS = 10_000, 200_000
PENALTIES = (300.0, 30.0, 3.0, 0.3, 0.01)


def learn(dataset: TrainingSet, penalty: float, degree: float) -> linear.LinearModel:
    """Fit with one penalty and degree.

    Where there would be too many terms, only the features most associated with the target get them.
    """
    dataset, degree = dataset.sample(MAX_ROWS), int(degree)
    dense, sample = linear.dense_for(dataset), dataset.sample(MAX_TUNING_ROWS)
    features = dense.transform(sample.matrix)
    count = features.shape[1]
    while comb(count + degree, degree) - count - 1 > MAX_TERMS:
        count -= 1
    target = sample.target == np.median(sample.target) if dataset.n_classes > 2 else sample.target
    strength = sum(np.abs((target - target.mean()) @ side) for side in (features, features.clip(-3, 3) ** 2 / 2))
    chosen = np.sort(np.argsort(-np.asarray(strength), kind="stable")[:count]).tolist()
    # -1 stands for no factor.
    terms = [term for term in combinations_with_replacement([-1, *chosen], degree) if degree > 1 and term[-2] >= 0]
    return linear.learn(dataset, penalty, np.array(terms, int).reshape(-1, degree), dense)


def fit(dataset: TrainingSet, degree: float = 2, penalty: float | None = None) -> TunedModel:
    if not 1 <= degree <= MAX_DEGREE:
        raise InputError(f"The degree must be from 1 to {MAX_DEGREE}.")
    grid = [{"penalty": value, "degree": degree} for value in (PENALTIES if penalty is None else [penalty])]
    return tune("polynomial", dataset, learn, grid, MAX_TUNING_ROWS, patience=1)
