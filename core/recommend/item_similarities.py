"""The scorer of the item-to-item methods: each item of a user's history votes for the items that it links to."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from .interactions import Interactions
from .method import RecommenderModel, UserBatch


@dataclass(frozen=True, eq=False)
class ItemSimilarities(RecommenderModel):
    """A sparse matrix of weights, from the item in the history to the item scored."""

    starts: np.ndarray
    targets: np.ndarray
    weights: np.ndarray
    # Orders the items that get no vote.
    tie_break: np.ndarray

    @cached_property
    def matrix(self) -> sparse.csr_array:
        return sparse.csr_array((self.weights, self.targets, self.starts), shape=(len(self.tie_break),) * 2)

    def scores(self, user_batch: UserBatch) -> np.ndarray:
        history = user_batch.history
        return (history.matrix(history.strength) @ self.matrix).toarray() + self.tie_break

    def influence(self, history: Interactions, items: np.ndarray) -> np.ndarray:
        return self.matrix[history.item][:, items].toarray().T * history.strength


def tie_break(data: Interactions) -> np.ndarray:
    """A tiny score in proportion to each item's count, which orders items that would otherwise tie."""
    counts = np.bincount(data.item, minlength=data.shape[1])
    return (1e-6 * counts / counts.max()).astype(np.float32)


def similarity_model(weights: sparse.csr_array, data: Interactions) -> ItemSimilarities:
    """Wrap a sparse item-by-item matrix as a model."""
    return ItemSimilarities(
        weights.indptr.astype(np.int64), weights.indices.astype(np.int32), weights.data, tie_break(data)
    )
