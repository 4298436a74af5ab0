"""The items that most users like. A predicted rating is the item's mean, shrunk toward the overall mean."""

import numpy as np

from .factors import Factors, assemble
from .interactions import Interactions
from .method import RecommenderFit, RecommenderInput

DAMPING = 5.0


def popularity(data: Interactions) -> np.ndarray:
    """The share of users who like each item, so that one five-star rating puts nothing on top."""
    votes = (data.liked + 1e-3) * (1 if data.weight is None else data.weight)
    return (np.bincount(data.item, votes, data.shape[1]) / data.shape[0]).astype(np.float32)


def item_means(data: Interactions, damping: float) -> np.ndarray:
    """Each item's mean rating, damped toward the overall mean, with a last entry for an unknown item."""
    mean, size = data.value.mean(dtype=float), data.shape[1] + 1
    return mean + np.bincount(data.item, data.value - mean, size) / np.maximum(
        np.bincount(data.item, minlength=size) + damping, 1
    )


def non_personalised(data: Interactions, scores: np.ndarray, cold: float = 0.0) -> Factors:
    """A model that gives every user the same item scores, and `cold` for an unknown item."""
    return assemble(np.zeros((data.shape[0], 0)), np.zeros((data.shape[1], 0)), scores, 1.0, cold)


def fit(setup: RecommenderInput) -> RecommenderFit:
    data = setup.data
    ranker, means = non_personalised(data, popularity(data)), item_means(data, DAMPING)
    return RecommenderFit("popular", ranker, non_personalised(data, means[:-1], means[-1]) if data.scale else ranker)
