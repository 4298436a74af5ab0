"""Ranking models that are made of others, or of the user's own history."""

from dataclasses import dataclass

import numpy as np

from .interactions import Interactions
from .method import RecommenderModel, UserBatch


@dataclass(frozen=True, eq=False)
class BuyAgain(RecommenderModel):
    """Scores the items that the user chose before: the more often, the higher."""

    popularity: np.ndarray
    # What the most popular item scores for a user who has not chosen it.
    otherwise: float = 0.0

    def scores(self, user_batch: UserBatch) -> np.ndarray:
        history, popularity = user_batch.history, self.popularity / self.popularity.max()
        often = history.strength if history.targets is None else np.log1p(history.targets)
        return history.matrix(often * (1 + 0.5 * popularity[history.item])).toarray() + self.otherwise * popularity


@dataclass(frozen=True, eq=False)
class Mixture(RecommenderModel):
    """A weighted sum of the members' scores."""

    members: tuple[RecommenderModel, ...]
    weights: tuple[float, ...]

    def scores(self, user_batch: UserBatch) -> np.ndarray:
        total = self.members[0].scores(user_batch) * np.float32(self.weights[0])
        for member, weight in zip(self.members[1:], self.weights[1:]):
            total += member.scores(user_batch) * np.float32(weight)
        return total

    def related(self, items: np.ndarray) -> np.ndarray | None:
        return next((near for member in self.members if (near := member.related(items)) is not None), None)

    def influence(self, history: Interactions, items: np.ndarray) -> np.ndarray | None:
        parts = [
            weight * part
            for member, weight in zip(self.members, self.weights)
            if (part := member.influence(history, items)) is not None
        ]
        return np.sum(parts, axis=0) if parts else None
