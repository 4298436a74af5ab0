"""User-based nearest neighbours: recommend what similar users chose.

Users are similar when they choose the same items, or rate them alike.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from .bias import fit as fit_bias
from .interactions import Interactions, Sparse
from .item_knn import DAMPING, NeighbourRatings
from .linalg import nearest_rows
from .method import RecommenderFit, RecommenderInput, RecommenderModel, UserBatch

USERS_AT_ONCE = 256


@dataclass(frozen=True, eq=False)
class UserNeighbours(RecommenderModel):
    """Scores items by the similarity-weighted interactions of the nearest users."""

    data: Interactions
    neighbours: int
    shrink: float

    def _peers(self, history: Interactions, positions: np.ndarray) -> Sparse:
        return nearest_rows(
            history.matrix(history.strength),
            self.data.matrix(self.data.strength),
            self.neighbours,
            self.shrink,
            positions,
        )

    def scores(self, user_batch: UserBatch) -> np.ndarray:
        return (self._peers(user_batch.history, user_batch.positions) @ self.data.matrix(self.data.strength)).toarray()

    def influence(self, history: Interactions, items: np.ndarray) -> np.ndarray:
        """How much of each item's score comes from peers who share that entry of the history."""
        peers = self._peers(history, np.array([-1]))
        theirs = self.data.matrix(self.data.strength)[peers.indices]
        return (theirs[:, items].toarray().T * peers.data) @ theirs[:, history.item].toarray() * history.strength


@dataclass(frozen=True, eq=False)
class UserKnnRatings(NeighbourRatings):
    """Predicts a rating from similar users' residuals on the item."""

    peers: UserNeighbours

    @cached_property
    def _fitted_errors(self) -> sparse.csr_array:
        data = self.peers.data
        return data.matrix(self.errors(UserBatch(np.arange(data.shape[0]), data)))

    def ratings(self, user_batch: UserBatch, rows: np.ndarray, items: np.ndarray) -> np.ndarray:
        theirs, data = self._fitted_errors, self.peers.data
        shrink = 3 * self.peers.shrink * float(theirs.data.var() or 1)
        near = nearest_rows(
            user_batch.history.matrix(self.errors(user_batch)),
            theirs,
            4 * self.peers.neighbours,
            shrink,
            user_batch.positions,
        )
        ratings, rated = (
            self.baseline.ratings(user_batch, rows, items),
            data.matrix(np.ones(len(data.item), np.float32)),
        )
        for start in range(0, near.shape[0], USERS_AT_ONCE):
            pairs = np.flatnonzero((rows // USERS_AT_ONCE == start // USERS_AT_ONCE) & (items >= 0))
            block = near[start : start + USERS_AT_ONCE]
            total, weight = ((block @ side).toarray()[rows[pairs] - start, items[pairs]] for side in (theirs, rated))
            ratings[pairs] += total / (weight + DAMPING)
        return ratings


def fit(setup: RecommenderInput, neighbours: int = 50, shrink: float = 10.0) -> RecommenderFit:
    peers = UserNeighbours(setup.data, int(neighbours), shrink)
    return RecommenderFit(
        "user_knn", peers, UserKnnRatings(fit_bias(setup).rater, peers) if setup.data.scale else peers
    )
