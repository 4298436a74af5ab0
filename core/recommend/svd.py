"""A truncated SVD of who chose what; and for ratings, another of their departures from the biases."""

import numpy as np

from .bias import fit_biases
from .factors import assemble
from .linalg import truncated_svd
from .method import RecommenderFit, RecommenderInput


def fit(setup: RecommenderInput, factors: int = 16) -> RecommenderFit:
    data, rank = setup.data, min(int(factors), min(setup.data.shape) // 3)
    left, values, right = truncated_svd(data.matrix(data.strength), rank, setup.seed, passes=5)
    ranker = assemble(left * values, right, np.zeros(len(right)), 1.0)
    if not data.scale:
        return RecommenderFit("svd", ranker, ranker)
    biases = fit_biases(data)
    left, values, right = truncated_svd(data.matrix(biases.residuals(data)), rank, setup.seed, passes=5)
    users = np.column_stack([biases.users, left * values])
    return RecommenderFit(
        "svd",
        ranker,
        assemble(
            users, right, biases.mean + biases.items, np.diag([8.0, *[1.0] * right.shape[1]]), biases.mean, biased=True
        ),
    )
