"""What every recommender method takes and gives."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ..stored.form import Stored
from .interactions import Interactions

SCORES_AT_ONCE = 1 << 20


@dataclass(frozen=True)
class UserBatch:
    """Users to serve: each one's position among the fitted users (-1 for a new one), and a row of history."""

    positions: np.ndarray
    history: Interactions

    def rows(self, rows: np.ndarray) -> "UserBatch":
        return UserBatch(self.positions[rows], self.history.rows(rows))


@dataclass(frozen=True, eq=False)
class RecommenderModel(Stored):
    def scores(self, audience: UserBatch) -> np.ndarray:
        """A float32 for each user and item; higher is better."""
        raise NotImplementedError

    def ratings(self, audience: UserBatch, rows: np.ndarray, items: np.ndarray) -> np.ndarray:
        """For pairs of a row of the audience and an item, which is -1 if unknown. By default, its score."""
        ratings, step = np.zeros(len(rows)), max(1, SCORES_AT_ONCE // audience.history.shape[1])
        order = np.argsort(rows, kind="stable")
        for pairs in np.split(order, np.flatnonzero(np.diff(rows[order] // step)) + 1):
            users, places = np.unique(rows[pairs], return_inverse=True)
            ratings[pairs] = self.scores(audience.rows(users))[places, items[pairs]] * (items[pairs] >= 0)
        return ratings

    def related(self, items: np.ndarray) -> np.ndarray | None:
        """How near every item is to each of these; None if the model has no view of that."""
        return None

    def influence(self, history: Interactions, items: np.ndarray) -> np.ndarray | None:
        """How much each entry of one user's history speaks for each of `items`; None if the list is not personal."""
        return None


@dataclass(frozen=True)
class RecommenderInput:
    data: Interactions
    seed: int = 0
    # Features with a row for each item or user.
    item_features: Any = None
    user_features: Any = None
    notes: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class RecommenderFit:
    """The model that orders lists, and the one that predicts ratings, if there are any."""

    name: str
    ranker: RecommenderModel
    rater: RecommenderModel
    # What `auto` chose, which a refit on more rows takes as given.
    choices: dict[str, Any] = field(default_factory=dict)
