"""Item-based nearest neighbours: recommend items similar to the user's own.

Items are similar when the same users choose them, or rate them alike.
"""

from dataclasses import dataclass

import numpy as np

from .bias import fit as fit_bias
from .bias import fit_biases
from .item_similarities import ItemSimilarities, similarity_model
from .linalg import nearest_rows
from .method import RecommenderFit, RecommenderInput, RecommenderModel, UserBatch

DAMPING = 0.1


@dataclass(frozen=True, eq=False)
class NeighbourRatings(RecommenderModel):
    """A baseline rating, plus the weighted mean of its errors on neighbours."""

    baseline: RecommenderModel

    def errors(self, user_batch: UserBatch) -> np.ndarray:
        """The baseline's residual on each entry of the users' histories."""
        history = user_batch.history
        return (history.value - self.baseline.ratings(user_batch, history.user, history.item)).astype(np.float32)


@dataclass(frozen=True, eq=False)
class ItemKnnRatings(NeighbourRatings):
    """Predicts a rating from the user's residuals on similar items."""

    links: ItemSimilarities

    def ratings(self, user_batch: UserBatch, rows: np.ndarray, items: np.ndarray) -> np.ndarray:
        history = user_batch.history
        errors, rated = history.matrix(self.errors(user_batch)), history.matrix(np.ones(len(history.item), np.float32))
        ratings = self.baseline.ratings(user_batch, rows, items)
        for part in np.array_split(np.flatnonzero(items >= 0), len(rows) // 20_000 + 1):
            near = self.links.matrix[items[part]]
            ratings[part] += near.multiply(errors[rows[part]]).sum(axis=1) / (
                near.multiply(rated[rows[part]]).sum(axis=1) + DAMPING
            )
        return ratings


def rank_by_items(setup: RecommenderInput, neighbours: int = 100, shrink: float = 10.0) -> ItemSimilarities:
    """Fit the ranker: the shrunk cosine similarity of each item to its nearest items."""
    data = setup.data
    by_item = data.matrix(data.strength).T.tocsr()
    # Each item is scored from its own nearest, so a popular one cannot be everyone's neighbour.
    return similarity_model(
        nearest_rows(by_item, by_item, int(neighbours), shrink, np.arange(data.shape[1])).T.tocsr(), data
    )


def fit(setup: RecommenderInput, neighbours: int = 100, shrink: float = 10.0) -> RecommenderFit:
    data, ranker = setup.data, rank_by_items(setup, neighbours, shrink)
    if not data.scale:
        return RecommenderFit("item_knn", ranker, ranker)
    residuals = fit_biases(data).residuals(data)
    by_item = data.matrix(residuals / (residuals.std() or 1)).T.tocsr()
    links = similarity_model(
        nearest_rows(by_item, by_item, 3 * int(neighbours), 3 * shrink, np.arange(data.shape[1])), data
    )
    return RecommenderFit("item_knn", ranker, ItemKnnRatings(fit_bias(setup).rater, links))
