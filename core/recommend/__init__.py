"""Recommend items from ratings or events."""

from typing import TYPE_CHECKING

from ..lazy import Family, exports

if TYPE_CHECKING:
    from .estimator import Recommender

METHODS = Family(
    __name__,
    {
        "auto": "a rating model and a ranking model, each chosen on validation",
        "popular": "what most users like",
        "trending": "what most users chose lately",
        "sequential": "what people choose after the user's latest items",
        "bias": "the mean, plus an offset for each user and item",
        "content": "a regression for each user on the items' features",
        "user_knn": "what similar users chose",
        "item_knn": "items like those that the user chose",
        "ease": "a ridge regression of each item on the others",
        "sgd": "latent factors by stochastic gradient descent",
        "als": "latent factors by alternating least squares, weighted for implicit feedback",
        "svd": "latent factors by truncated SVD",
        "nmf": "non-negative latent factors",
        "bayesian": "latent factors by Gibbs sampling",
    },
)

__all__ = ["METHODS", "Recommender"]
__getattr__ = exports(__name__, Recommender="estimator")
